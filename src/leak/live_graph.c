#include "leak/live_graph.h"

/* Pointers are followed in batches and blocks are fetched ahead, so that cache misses overlap. */
enum { BATCH = 64, AHEAD = 16 };

struct pending {
    struct block block;
    uintptr_t pointer;
    uint32_t source, word;
};

struct builder {
    struct live_graph *live;
    const struct marker *marker;
    size_t room;
    struct indexes targets;
    uint32_t scanned;
    const struct holder *holder;
    size_t pending_count;
    struct pending pending[BATCH];
};

static uint32_t *slot_for(const struct builder *builder, struct block block)
{
    return &builder->live->node_of_slot[(block.start - heap_space.start) / SMALLEST_SLOT];
}

/* Returns the block's node, which is new unless it has one. */
static inline uint32_t reach(struct builder *builder, struct block block, uint32_t parent,
                             uint32_t word)
{
    struct live_graph *live = builder->live;
    uint32_t *slot = slot_for(builder, block), node = live->graph.node_count;
    if (*slot)
        return *slot - 1;
    if (node == builder->room)
        arena_abandon();
    live->nodes[node] = (struct live_node){ block.start, parent, word };
    *slot = ++live->graph.node_count;
    return node;
}

static inline bool leads_to_live_block(const struct builder *builder, struct block block,
                                       uintptr_t pointer)
{
    block_tag tag = block_read_tag(block);
    return marker_colour(builder->marker, block.start) == COLOUR_REACHABLE && !tag_is_freed(tag) &&
           block_takes_pointer(block, tag, pointer);
}

static void follow_pending(struct builder *builder)
{
    vector_reserve(&builder->targets, BATCH);
    for (size_t i = 0; i < builder->pending_count; i++) {
        const struct pending *edge = &builder->pending[i];
        /* Nearly every pointer is to a block's start, and needs no look at the block. */
        if (edge->pointer == edge->block.start
                ? marker_colour(builder->marker, edge->pointer) != COLOUR_REACHABLE
                : !leads_to_live_block(builder, edge->block, edge->pointer))
            continue;
        builder->targets.items[builder->targets.count++] =
            reach(builder, edge->block, edge->source, edge->word);
        builder->live->graph.first_edge[edge->source + 1]++;
    }
    builder->pending_count = 0;
}

static inline void found_in_block(void *argument, uintptr_t pointer, uintptr_t at, bool plain)
{
    struct builder *builder = argument;
    struct pending *edge = &builder->pending[builder->pending_count];
    uintptr_t source = builder->live->nodes[builder->scanned].start;
    if (!plain || !block_find(pointer, &edge->block))
        return;
    edge->pointer = pointer;
    edge->source = builder->scanned;
    edge->word = (uint32_t)((at - source) / sizeof pointer);
    if (pointer != edge->block.start ||
        builder->live->graph.node_count - builder->scanned < AHEAD) {
        __builtin_prefetch((const void *)edge->block.tag);
        __builtin_prefetch((const void *)edge->block.start);
    }
    __builtin_prefetch(&builder->marker->colours[(pointer - heap_space.start) / SMALLEST_SLOT / 4]);
    __builtin_prefetch(slot_for(builder, edge->block));
    if (++builder->pending_count == BATCH)
        follow_pending(builder);
}

static void scan_new_nodes(struct builder *builder)
{
    const struct live_graph *live = builder->live;
    while (builder->scanned < live->graph.node_count) {
        if (builder->scanned + AHEAD < live->graph.node_count) {
            struct block later = live_graph_block(live, builder->scanned + AHEAD);
            __builtin_prefetch((const void *)later.start);
            __builtin_prefetch((const void *)later.tag);
        }
        struct block block = live_graph_block(live, builder->scanned);
        block_tag tag = block_read_tag(block);
        live->stacks[builder->scanned] = stack_of_tag(tag);
        live->sizes[builder->scanned] = size_of_block(block, tag);
        block_each_pointer(block, builder->marker->pagemap, found_in_block, builder);
        if (++builder->scanned == live->graph.node_count)
            follow_pending(builder);
    }
}

static void enter(struct builder *builder, struct block block, struct origin origin)
{
    struct live_graph *live = builder->live;
    bool is_new = !*slot_for(builder, block);
    if (!is_new && (!origin.holder || holder_rank(origin.holder) == HOLDER_PASSING))
        return;
    vector_push(&live->entries,
                reach(builder, block, LIVE_FROM_ROOT | (uint32_t)live->origins.count, 0));
    if (is_new)
        vector_push(&live->origins, origin);
}

static void found_in_root(void *argument, uintptr_t pointer, uintptr_t at, bool plain)
{
    struct builder *builder = argument;
    struct block block;
    if (plain && block_find(pointer, &block) && leads_to_live_block(builder, block, pointer))
        enter(builder, block, (struct origin){ builder->holder, at });
}

static void enter_if_kept(struct block block, void *argument)
{
    struct builder *builder = argument;
    block_tag tag = block_read_tag(block);
    if (leads_to_live_block(builder, block, block.start) &&
        (!tag_is_intact(tag) || tag_has_state(tag, BLOCK_IGNORED) ||
         tag_is_inherited(tag, depot_first_own_id())))
        enter(builder, block, (struct origin){ 0 });
}

static void enter_if_left(struct block block, void *builder)
{
    if (leads_to_live_block(builder, block, block.start)) {
        enter(builder, block, (struct origin){ 0 });
        scan_new_nodes(builder);
    }
}

void live_graph_build(struct live_graph *live, size_t count, const struct marker *marker,
                      const struct holders *holders, struct arena *arena)
{
    if (count >= LIVE_FROM_ROOT)
        arena_abandon();
    *live = (struct live_graph){
        .graph.first_edge = ARENA_DENSE_ARRAY(arena, uint32_t, count + 1),
        .nodes = ARENA_DENSE_ARRAY(arena, struct live_node, count),
        .stacks = ARENA_DENSE_ARRAY(arena, stack_id, count),
        .sizes = ARENA_DENSE_ARRAY(arena, uint64_t, count),
        .node_of_slot = ARENA_DENSE_ARRAY(arena, uint32_t, heap_space.size / SMALLEST_SLOT),
        .entries.arena = arena,
        .origins.arena = arena,
    };
    struct builder builder = { live, marker, count, .targets.arena = arena };
    vector_reserve(&builder.targets, 2 * count);
    for (enum holder_rank rank = 0; rank < HOLDER_RANKS; rank++) {
        vector_each(holder, holders) {
            builder.holder = holder;
            if (holder_rank(holder) == rank)
                heap_each_pointer(holder->range, found_in_root, &builder);
        }
        scan_new_nodes(&builder);
    }
    if (live->graph.node_count < count) {
        heap_each_place(enter_if_kept, &builder);
        scan_new_nodes(&builder);
    }
    if (live->graph.node_count < count)
        heap_each_place(enter_if_left, &builder);

    if (builder.targets.count >= UINT32_MAX)
        arena_abandon();
    for (uint32_t node = 0; node < live->graph.node_count; node++)
        live->graph.first_edge[node + 1] += live->graph.first_edge[node];
    live->graph.targets = builder.targets.items;
}
