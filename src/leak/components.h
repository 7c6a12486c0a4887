/* Strongly connected components, without recursion. Context: inside arena_try. */
#ifndef BILGE_LEAK_COMPONENTS_H
#define BILGE_LEAK_COMPONENTS_H

#include "leak/graph.h"

struct components {
    uint32_t *of_node; /* equal for the nodes of one component */
    /* Every node, each component's together. No edge leads to an earlier component. */
    uint32_t *order;
};

struct components components_find(const struct graph *graph, struct arena *arena);

/* The members of one component. */
struct component {
    const struct graph *graph;
    const uint32_t *of_node;
    const uint32_t *nodes;
    uint32_t size;
};

/* The component that starts at this position in the order. */
struct component components_at(const struct components *components, const struct graph *graph,
                               uint32_t position);

static inline bool component_holds(const struct component *component, uint32_t node)
{
    return component->of_node[node] == component->of_node[component->nodes[0]];
}

/* Whether it has an edge. */
bool component_is_cycle(const struct component *component);

#endif
