#include "leak/dominators.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { MOST_NODES = 40, MOST_EXTRA_EDGES = 3, GRAPHS = 3000, LONG = 1000000 };

static struct arena arena;

static void reach(const struct graph *graph, uint32_t node, uint32_t avoided, bool *reached)
{
    if (node == avoided || reached[node])
        return;
    reached[node] = true;
    graph_each_target(target, graph, node)
        reach(graph, *target, avoided, reached);
}

/* Most nodes hang from a recent one, so the graphs are deep; the others are entries. */
static struct graph random_graph(unsigned *seed, struct indexes *entries)
{
    uint32_t count = 1 + (uint32_t)rand_r(seed) % MOST_NODES, parent[MOST_NODES];
    uint32_t *first_edge = ARENA_ARRAY(&arena, uint32_t, count + 1);
    int density = 1 + rand_r(seed) % MOST_EXTRA_EDGES;
    struct indexes targets = { .arena = &arena };
    for (uint32_t node = 0; node < count; node++) {
        uint32_t back = 1 + (uint32_t)rand_r(seed) % 4;
        parent[node] = back <= node && rand_r(seed) % 16 ? node - back : GRAPH_NO_NODE;
        if (parent[node] == GRAPH_NO_NODE || rand_r(seed) % 32 == 0)
            vector_push(entries, node);
    }
    for (uint32_t node = 0; node < count; node++) {
        for (int extra = rand_r(seed) % (density + 1) - rand_r(seed) % 2; extra > 0; extra--)
            vector_push(&targets, (uint32_t)rand_r(seed) % count);
        for (uint32_t child = 0; child < count; child++)
            if (parent[child] == node)
                vector_push(&targets, child);
        first_edge[node + 1] = (uint32_t)targets.count;
    }
    return (struct graph){ count, first_edge, targets.items };
}

static void check_random_graph(void *seed)
{
    struct indexes entries = { .arena = &arena };
    struct graph graph = random_graph(seed, &entries);
    uint32_t dominator[MOST_NODES];
    dominators_find(&graph, &entries, dominator, &arena);
    for (uint32_t removed = 0; removed < graph.node_count; removed++) {
        bool reached[MOST_NODES] = { 0 };
        vector_each(entry, &entries)
            reach(&graph, *entry, removed, reached);
        for (uint32_t node = 0; node < graph.node_count; node++) {
            uint32_t above = node;
            while (above != removed && above != GRAPH_NO_NODE)
                above = dominator[above];
            if (reached[node] != (above == GRAPH_NO_NODE))
                cr_assert_fail("node %u without node %u", node, removed);
        }
    }
}

Test(dominators, a_node_dominates_just_what_is_cut_off_without_it)
{
    for (unsigned seed = 1, i = 0; i < GRAPHS; i++) {
        cr_assert(arena_try(check_random_graph, &seed));
        arena_release(&arena);
    }
}

/* Node 0 holds a list, and a table of the values of its items. */
static void check_cache(void *unused)
{
    (void)unused;
    enum { TABLE = LONG + 1, NODES = 2 * LONG + 2 };
    struct indexes targets = { .arena = &arena }, entries = { .arena = &arena };
    uint32_t *first_edge = ARENA_ARRAY(&arena, uint32_t, NODES + 1);
    uint32_t *dominator = ARENA_ARRAY(&arena, uint32_t, NODES);
    for (uint32_t node = 0; node < NODES; node++) {
        if (node < LONG)
            vector_push(&targets, node + 1);
        if (node <= LONG)
            vector_push(&targets, TABLE + node);
        for (uint32_t value = TABLE + 1; node == TABLE && value < NODES; value++)
            vector_push(&targets, value);
        first_edge[node + 1] = (uint32_t)targets.count;
    }
    vector_push(&entries, 0);
    dominators_find(&(struct graph){ NODES, first_edge, targets.items }, &entries, dominator,
                    &arena);
    for (uint32_t node = 1; node < NODES; node++)
        if (dominator[node] != (node <= LONG ? node - 1 : 0))
            cr_assert_fail("node %u", node);
}

Test(dominators, a_long_list_beside_a_table_needs_no_deep_stack)
{
    cr_assert(arena_try(check_cache, NULL));
}
