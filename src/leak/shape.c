#include "leak/shape.h"

#include "base/map.h"

static uint32_t *per_node(const struct component *component, struct shape_scratch *scratch,
                          uint32_t **array)
{
    if (!*array)
        *array = ARENA_ARRAY(scratch->arena, uint32_t, component->graph->node_count);
    return *array;
}

/* Over the distinct edges between different members. */
struct degrees {
    uint64_t edges;
    uint32_t most_out, most_in;
    uint64_t asymmetry; /* zero if each edge has its reverse */
};

static struct degrees count_degrees(const struct component *component,
                                    struct shape_scratch *scratch)
{
    uint32_t *last_source = per_node(component, scratch, &scratch->last_source);
    uint32_t *in_degree = per_node(component, scratch, &scratch->in_degree);
    struct degrees degrees = { 0 };
    for (uint32_t i = 0; i < component->size; i++) {
        uint32_t node = component->nodes[i], out = 0;
        graph_each_target(target, component->graph, node) {
            if (*target == node || !component_holds(component, *target) ||
                last_source[*target] == node + 1)
                continue;
            last_source[*target] = node + 1;
            out++;
            if (++in_degree[*target] > degrees.most_in)
                degrees.most_in = in_degree[*target];
            degrees.asymmetry += hash_add(node, *target) - hash_add(*target, node);
        }
        degrees.edges += out;
        if (out > degrees.most_out)
            degrees.most_out = out;
    }
    return degrees;
}

enum record_shape shape_of(const struct component *component, struct shape_scratch *scratch)
{
    uint64_t size = component->size;
    if (size <= 2)
        return size == 1 ? RECORD_SELF_LOOP : RECORD_PAIR;
    struct degrees degrees = count_degrees(component, scratch);
    bool mutual = degrees.asymmetry == 0;
    if (degrees.edges == size)
        return RECORD_RING;
    if (mutual && degrees.most_out <= 2)
        return RECORD_DOUBLY_LINKED;
    /* A tree whose edges run both ways, or one parent that all the rest, which may be linked to
     * their siblings, point back to. */
    if ((mutual && degrees.edges == 2 * (size - 1)) ||
        (degrees.most_in == size - 1 && degrees.edges <= 4 * (size - 1)))
        return RECORD_PARENT_AND_CHILDREN;
    return RECORD_TANGLE;
}

/* A breadth-first search, with `queue` for its frontier. Returns the node that closes the loop. */
static uint32_t search_back_to(const struct component *component, uint32_t start,
                               uint32_t *came_from, struct indexes *queue)
{
    vector_push(queue, start);
    for (size_t next = 0; next < queue->count; next++) {
        uint32_t node = queue->items[next];
        graph_each_target(target, component->graph, node) {
            if (*target == start && node != start)
                return node;
            if (*target != start && component_holds(component, *target) && !came_from[*target]) {
                came_from[*target] = node + 1;
                vector_push(queue, *target);
            }
        }
    }
    return start;
}

void shape_shortest_loop(const struct component *component, uint32_t start,
                         struct shape_scratch *scratch, struct indexes *loop)
{
    uint32_t *came_from = per_node(component, scratch, &scratch->came_from);
    loop->count = 0;
    uint32_t last = search_back_to(component, start, came_from, loop);
    size_t length = 1;
    for (uint32_t node = last; node != start; node = came_from[node] - 1)
        length++;
    loop->count = length;
    for (uint32_t node = last; length > 1; node = came_from[node] - 1)
        loop->items[--length] = node;
}
