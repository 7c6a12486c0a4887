#include "leak/graph.h"

#include "heap/pointers.h"

enum { RANK_SLOTS = 64 };

/* For a stretch of the heap: where members start, and the node of the first. */
struct graph_rank {
    uint64_t members;
    uint32_t first_node;
};

static size_t slot_of(uintptr_t start)
{
    return (start - heap_space.start) / SMALLEST_SLOT;
}

uint32_t block_graph_node(const struct block_graph *graph, uintptr_t pointer)
{
    struct block block;
    if (!block_find(pointer, &block))
        return GRAPH_NO_NODE;
    size_t slot = slot_of(block.start);
    const struct graph_rank *rank = &graph->ranks[slot / RANK_SLOTS];
    uint64_t bit = (uint64_t)1 << slot % RANK_SLOTS;
    if (!(rank->members & bit))
        return GRAPH_NO_NODE;
    uint32_t node = rank->first_node + (uint32_t)__builtin_popcountll(rank->members & (bit - 1));
    const struct found_block *member = &graph->blocks[node];
    return member->start == block.start && block_takes_pointer(block, member->tag, pointer)
               ? node
               : GRAPH_NO_NODE;
}

struct builder {
    struct block_graph *graph;
    struct indexes targets;
    uint32_t from;
};

static inline void add_edge(void *argument, uintptr_t address, uintptr_t at, bool plain)
{
    struct builder *builder = argument;
    struct graph_exits *exits = &builder->graph->exits;
    (void)at;
    uint32_t node = plain ? block_graph_node(builder->graph, address) : GRAPH_NO_NODE;
    if (node != GRAPH_NO_NODE)
        vector_push(&builder->targets, node);
    else if (plain && exits->arena && (exits->count == 0 || vector_last(exits).pointer != address))
        vector_push(exits, (struct graph_exit){ address, builder->from });
}

void block_graph_build(struct block_graph *graph, struct arena *arena,
                       const struct found_blocks *blocks, struct pagemap *pagemap)
{
    if (blocks->count >= GRAPH_NO_NODE / 2)
        arena_abandon();
    uint32_t count = (uint32_t)blocks->count;
    graph->blocks = blocks->items;
    graph->ranks =
        ARENA_ARRAY(arena, struct graph_rank, heap_space.size / SMALLEST_SLOT / RANK_SLOTS);
    for (uint32_t node = count; node-- > 0;) {
        size_t slot = slot_of(blocks->items[node].start);
        graph->ranks[slot / RANK_SLOTS].members |= (uint64_t)1 << slot % RANK_SLOTS;
        graph->ranks[slot / RANK_SLOTS].first_node = node;
    }

    uint32_t *first_edge = ARENA_ARRAY(arena, uint32_t, (size_t)count + 1);
    struct builder builder = { graph, { .arena = arena }, 0 };
    for (uint32_t node = 0; node < count; node++) {
        found_blocks_look_ahead(blocks, node);
        builder.from = node;
        block_each_pointer(found_block_place(blocks->items[node]), pagemap, add_edge, &builder);
        if (builder.targets.count >= UINT32_MAX)
            arena_abandon();
        first_edge[node + 1] = (uint32_t)builder.targets.count;
    }
    graph->graph = (struct graph){ count, first_edge, builder.targets.items };
}

size_t block_graph_offset(const struct block_graph *graph, uint32_t from, uint32_t to)
{
    struct block block = found_block_place(graph->blocks[from]);
    const uintptr_t *words = (const uintptr_t *)block.start;
    size_t at = 0;
    while (at < block_usable(block) / sizeof *words &&
           !(heap_holds(words[at]) && block_graph_node(graph, words[at]) == to))
        at++;
    return at * sizeof *words;
}
