#include "leak/paths.h"

enum {
    /* A chain may go round this many sites. */
    LONGEST_PERIOD = 4,
    MOST_RUNS = 12,
};

/* A path is cut into runs, each of which starts and ends with a block of the same site. */
struct trail {
    uint32_t run_start, depth, origin;
};

static bool has_parent(const struct live_graph *live, uint32_t node)
{
    return !(live->nodes[node].parent & LIVE_FROM_ROOT);
}

struct paths paths_prepare(const struct live_graph *live, const uint32_t *site_of_stack,
                           struct arena *arena)
{
    struct trail *trails = ARENA_DENSE_ARRAY(arena, struct trail, live->graph.node_count);
    for (uint32_t node = 0; node < live->graph.node_count; node++) {
        uint32_t above = live->nodes[node].parent, site = site_of_stack[live->stacks[node]];
        if (!has_parent(live, node)) {
            trails[node] = (struct trail){ node, 1, above & ~LIVE_FROM_ROOT };
            continue;
        }
        trails[node] = (struct trail){ node, trails[above].depth + 1, trails[above].origin };
        for (int runs = 0; runs < LONGEST_PERIOD && !(above & LIVE_FROM_ROOT); runs++) {
            if (site_of_stack[live->stacks[above]] == site) {
                trails[node].run_start = trails[above].run_start;
                break;
            }
            above = live->nodes[trails[above].run_start].parent;
        }
    }
    return (struct paths){ live, trails };
}

static struct record_link link_at(const struct live_graph *live, uint32_t node, uint32_t word)
{
    return block_link(live_graph_block(live, node), word * sizeof(uintptr_t));
}

struct record_path paths_add(const struct paths *paths, uint32_t node, struct record_links *links)
{
    const struct live_graph *live = paths->live;
    const struct trail *trails = paths->trails;
    const struct origin *origin = &live->origins.items[trails[node].origin];
    struct record_link backward[2 * MOST_RUNS + 2], *link = backward;
    for (uint32_t runs = 0, word = 0; !(node & LIVE_FROM_ROOT); runs++) {
        if (runs == MOST_RUNS) {
            *link++ = (struct record_link){ .holder = RECORD_IN_GAP, .times = trails[node].depth };
            break;
        }
        uint32_t first = trails[node].run_start;
        *link++ = link_at(live, node, word);
        if (first != node) {
            *link = link_at(live, live->nodes[node].parent, live->nodes[node].word);
            link++->times = trails[node].depth - trails[first].depth;
        }
        word = live->nodes[first].word;
        node = live->nodes[first].parent;
    }
    *link++ = origin->holder ? holder_link(origin->holder, origin->at)
                             : (struct record_link){ .holder = RECORD_IN_NOTHING, .times = 1 };

    struct record_path path = { (uint32_t)links->count, (uint32_t)(link - backward) };
    while (link > backward)
        vector_push(links, *--link);
    return path;
}
