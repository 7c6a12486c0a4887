/* The reachable blocks as a graph, numbered in the order in which a breadth-first search finds
 * them. So each node comes after its parent, and after its dominator.
 *
 * The search exhausts each rank of roots before it takes the next. A stack or register that points
 * into what is held otherwise is no entry, so that a passing pointer changes no answer.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_LEAK_LIVE_GRAPH_H
#define BILGE_LEAK_LIVE_GRAPH_H

#include "heap/pointers.h"
#include "leak/graph.h"
#include "leak/holders.h"

/* In `parent`: the rest of the number is an index into `origins`. */
#define LIVE_FROM_ROOT ((uint32_t)1 << 31)

struct live_node {
    uintptr_t start;
    uint32_t parent;
    uint32_t word; /* where the parent holds the pointer */
};

struct origin {
    const struct holder *holder; /* NULL for a block that is a root itself */
    uintptr_t at;
};

struct live_graph {
    struct graph graph;
    struct live_node *nodes;
    stack_id *stacks;
    uint64_t *sizes;
    struct indexes entries;
    struct origins VECTOR_OF(struct origin) origins;
    uint32_t *node_of_slot; /* plus one */
};

/* `count` is the number of blocks that the marker found reachable. */
void live_graph_build(struct live_graph *live, size_t count, const struct marker *marker,
                      const struct holders *holders, struct arena *arena);

/* The node of the block that starts here, or GRAPH_NO_NODE. */
static inline uint32_t live_graph_node(const struct live_graph *live, uintptr_t start)
{
    return live->node_of_slot[(start - heap_space.start) / SMALLEST_SLOT] - 1;
}

static inline struct block live_graph_block(const struct live_graph *live, uint32_t node)
{
    struct block block;
    if (!block_find(live->nodes[node].start, &block))
        arena_abandon();
    return block;
}

#endif
