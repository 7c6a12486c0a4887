/* Pearce's variant of Tarjan's algorithm. One number for each node serves first as its low link and
 * then as its component, which counts down from the top and so is above every live low link. */
#include "leak/components.h"

struct visit {
    uint32_t node, next_edge;
    uint32_t index;
};

struct search {
    const struct graph *graph;
    uint32_t *number;
    /* Nodes that await their component fill this from the front, finished ones from the back. */
    uint32_t *order;
    uint32_t waiting, finished;
    uint32_t next_index, next_component;
    struct visits VECTOR_OF(struct visit) path;
};

static void enter(struct search *search, uint32_t node)
{
    search->number[node] = ++search->next_index;
    vector_push(&search->path,
                (struct visit){ node, search->graph->first_edge[node], search->next_index });
}

static void leave(struct search *search, struct visit visit)
{
    search->order[search->waiting++] = visit.node;
    if (search->number[visit.node] != visit.index)
        return;
    while (search->waiting > 0 &&
           search->number[search->order[search->waiting - 1]] >= visit.index) {
        uint32_t member = search->order[--search->waiting];
        search->number[member] = search->next_component;
        search->order[--search->finished] = member;
    }
    search->next_component--;
}

static void search_from(struct search *search, uint32_t start)
{
    const struct graph *graph = search->graph;
    uint32_t *number = search->number;
    enter(search, start);
    while (search->path.count > 0) {
        struct visit *visit = &vector_last(&search->path);
        if (visit->next_edge == graph->first_edge[visit->node + 1]) {
            search->path.count--;
            leave(search, *visit);
            continue;
        }
        uint32_t target = graph->targets[visit->next_edge];
        if (number[target] == 0) {
            enter(search, target);
            continue;
        }
        if (number[target] < number[visit->node])
            number[visit->node] = number[target];
        visit->next_edge++;
    }
}

struct components components_find(const struct graph *graph, struct arena *arena)
{
    struct search search = {
        .graph = graph,
        .number = ARENA_ARRAY(arena, uint32_t, graph->node_count),
        .order = ARENA_ARRAY(arena, uint32_t, graph->node_count),
        .finished = graph->node_count,
        .next_component = UINT32_MAX,
        .path.arena = arena,
    };
    for (uint32_t node = 0; node < graph->node_count; node++)
        if (search.number[node] == 0)
            search_from(&search, node);
    return (struct components){ search.number, search.order };
}

struct component components_at(const struct components *components, const struct graph *graph,
                               uint32_t position)
{
    struct component component = { graph, components->of_node, components->order + position, 1 };
    while (position + component.size < graph->node_count &&
           component_holds(&component, component.nodes[component.size]))
        component.size++;
    return component;
}

bool component_is_cycle(const struct component *component)
{
    if (component->size > 1)
        return true;
    graph_each_target(target, component->graph, component->nodes[0])
        if (*target == component->nodes[0])
            return true;
    return false;
}
