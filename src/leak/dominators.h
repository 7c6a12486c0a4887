/* The dominator tree of a graph, without recursion. Context: inside arena_try. */
#ifndef BILGE_LEAK_DOMINATORS_H
#define BILGE_LEAK_DOMINATORS_H

#include "leak/graph.h"

/* Sets each node's `dominator`: the nearest other node that lies on every path to it from the
 * entries, or GRAPH_NO_NODE. Every node must be reachable from them. */
void dominators_find(const struct graph *graph, const struct indexes *entries, uint32_t *dominator,
                     struct arena *scratch);

#endif
