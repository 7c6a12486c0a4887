/* The pointers among a set of blocks, as a graph on their positions in the set.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_LEAK_GRAPH_H
#define BILGE_LEAK_GRAPH_H

#include "leak/census.h"

#define GRAPH_NO_NODE UINT32_MAX

/* The edges of node n are targets[first_edge[n]] up to targets[first_edge[n + 1]]. */
struct graph {
    uint32_t node_count;
    uint32_t *first_edge;
    uint32_t *targets;
};

#define graph_each_target(target, graph, node)                                                     \
    for (const uint32_t *(target) = (graph)->targets + (graph)->first_edge[node];                  \
         (target) != (graph)->targets + (graph)->first_edge[(node) + 1]; (target)++)

struct graph_rank;

struct graph_exit {
    uintptr_t pointer;
    uint32_t node;
};

struct block_graph {
    struct graph graph;
    const struct found_block *blocks;
    struct graph_rank *ranks;
    /* If the caller gives it an arena: the plain pointers that lead out of the set. */
    struct graph_exits VECTOR_OF(struct graph_exit) exits;
};

/* `blocks` is in order of address. Edges are the pointers of the strict reading. */
void block_graph_build(struct block_graph *graph, struct arena *arena,
                       const struct found_blocks *blocks, struct pagemap *pagemap);

/* The node that a plain pointer leads to, or GRAPH_NO_NODE. */
uint32_t block_graph_node(const struct block_graph *graph, uintptr_t pointer);

/* Where in one block its first pointer to another lies. */
size_t block_graph_offset(const struct block_graph *graph, uint32_t from, uint32_t to);

#endif
