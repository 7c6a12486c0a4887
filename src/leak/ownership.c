/* Gives each lost block its kind and its owner. Components are taken so that every owner comes
 * before what it owns. Within one finding a stack has one group of each kind, which folds lists and
 * trees. */
#include "leak/explanation.h"
#include "leak/shape.h"

struct ownership {
    struct explanation *explanation;
    struct block_graph graph;
    uint32_t *owner_of; /* for each node: a group, plus one */
    uint32_t *group_of; /* for each node */
    bool reclaimed;
    struct shape_scratch scratch;
    struct indexes loop;
    struct map seen_in; /* by stack: the last component that had it */
};

static stack_id stack_of(const struct ownership *ownership, uint32_t node)
{
    return tag_stack(ownership->graph.blocks[node].tag);
}

static uint64_t stack_key_of(struct ownership *ownership, uint32_t node)
{
    return explanation_stack_key(ownership->explanation, stack_of(ownership, node));
}

/* Of two owners, each plus one and maybe zero, the one that every run would choose. */
static uint32_t better_owner(const struct ownership *ownership, uint32_t one, uint32_t other)
{
    if (!one || !other || one == other)
        return one ? one : other;
    const struct group_identity *a = &ownership->explanation->identities.items[one - 1];
    const struct group_identity *b = &ownership->explanation->identities.items[other - 1];
    if (a->depth != b->depth)
        return a->depth < b->depth ? one : other;
    return a->key < b->key ? one : other;
}

static uint32_t group_under(struct ownership *ownership, uint32_t owner, uint64_t what,
                            uint32_t node, enum record_kind kind)
{
    struct explanation *explanation = ownership->explanation;
    uint64_t finding = owner == RECORD_NONE ? 0 : explanation->identities.items[owner].finding;
    return explanation_group(explanation, hash_add(finding + kind, what), owner,
                             stack_of(ownership, node), kind);
}

static void place(struct ownership *ownership, uint32_t node, uint32_t group)
{
    explanation_count(ownership->explanation, group, ownership->graph.blocks[node],
                      ownership->reclaimed);
    ownership->group_of[node] = group;
    graph_each_target(target, &ownership->graph.graph, node)
        ownership->owner_of[*target] =
            better_owner(ownership, ownership->owner_of[*target], group + 1);
}

static void describe_loop(struct ownership *ownership, const struct component *component,
                          uint32_t start, struct record_cycle *cycle)
{
    struct record_edges *edges = &ownership->explanation->edges;
    const struct indexes *loop = &ownership->loop;
    shape_shortest_loop(component, start, &ownership->scratch, &ownership->loop);
    uint32_t count =
        loop->count < RECORD_MAX_LOOP_EDGES ? (uint32_t)loop->count : RECORD_MAX_LOOP_EDGES;
    if (count > cycle->edge_count) {
        cycle->first_edge = (uint32_t)edges->count;
        vector_reserve(edges, count);
        edges->count += count;
    }
    cycle->loop_length = loop->count;
    cycle->edge_count = count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t from = loop->items[i], to = loop->items[(i + 1) % loop->count];
        struct found_block found = ownership->graph.blocks[from];
        edges->items[cycle->first_edge + i] = (struct record_edge){
            .offset = block_graph_offset(&ownership->graph, from, to),
            .block_size = block_requested(found_block_place(found), found.tag),
            .stack = tag_stack(found.tag),
        };
    }
}

static uint32_t cycle_class(struct explanation *explanation, uint32_t group,
                            enum record_shape shape)
{
    if (explanation->groups.items[group].cycle == RECORD_NONE) {
        explanation->groups.items[group].cycle = (uint32_t)explanation->cycles.count;
        vector_push(
            &explanation->cycles,
            (struct record_cycle){ .group = group, .shape = shape, .smallest = UINT64_MAX });
    }
    return explanation->groups.items[group].cycle;
}

static void place_cycle(struct ownership *ownership, const struct component *component)
{
    struct explanation *explanation = ownership->explanation;
    enum record_shape shape = shape_of(component, &ownership->scratch);
    uint32_t owner = 0, anchor = component->nodes[0], mark = component->nodes[0] + 1;
    uint64_t signature = shape, anchor_key = UINT64_MAX;
    for (uint32_t i = 0; i < component->size; i++) {
        uint32_t node = component->nodes[i];
        uint64_t key = stack_key_of(ownership, node);
        owner = better_owner(ownership, owner, ownership->owner_of[node]);
        if (map_get(&ownership->seen_in, key) != mark) {
            map_set(&ownership->seen_in, key, mark);
            signature += key;
        }
        if (key < anchor_key || (key == anchor_key && node < anchor)) {
            anchor_key = key;
            anchor = node;
        }
    }

    uint32_t head = group_under(ownership, owner - 1, signature, anchor, RECORD_CYCLE);
    uint32_t class = cycle_class(explanation, head, shape);
    struct record_cycle *cycle = &explanation->cycles.items[class];
    cycle->count++;
    if (component->size > cycle->largest)
        cycle->largest = component->size;
    if (component->size < cycle->smallest) {
        cycle->smallest = component->size;
        describe_loop(ownership, component, anchor, cycle);
    }
    for (uint32_t i = 0; i < component->size; i++) {
        uint32_t node = component->nodes[i], group = head;
        uint64_t key = stack_key_of(ownership, node);
        if (key != anchor_key) {
            group = group_under(ownership, head, hash_add(signature, key), node, RECORD_CYCLE);
            explanation->groups.items[group].cycle = class;
        }
        place(ownership, node, group);
    }
}

/* What is on disk is not worth a read. */
static bool find_heir(uintptr_t address, struct block *block)
{
    return block_find(address, block) &&
           (block_is_large(*block) || !heap_page_is_away((uintptr_t)block->tag)) &&
           tag_has_state(block_read_tag(*block), BLOCK_LIVE);
}

/* Those that are lost now get their owners, and those that have been freed are forgotten. */
static void honour_heirs(struct ownership *ownership)
{
    struct heirs *heirs = &ownership->explanation->heirs;
    size_t left = 0;
    struct block block;
    vector_each(heir, heirs) {
        if (!find_heir(heir->start, &block) || tag_stack(block_read_tag(block)) != heir->stack)
            continue;
        uint32_t node = block_graph_node(&ownership->graph, heir->start);
        if (node == GRAPH_NO_NODE)
            heirs->items[left++] = *heir;
        else
            ownership->owner_of[node] =
                better_owner(ownership, ownership->owner_of[node], heir->owner + 1);
    }
    heirs->count = left;
}

static void note_heirs(struct ownership *ownership, struct arena *scratch)
{
    enum { MOST_HEIRS = 1 << 18 };
    struct heirs *heirs = &ownership->explanation->heirs;
    struct map known = { .arena = scratch };
    struct block block;
    vector_each(heir, heirs)
        map_set(&known, heir->start, true);
    vector_each(exit, &ownership->graph.exits) {
        if (heirs->count >= MOST_HEIRS || !find_heir(exit->pointer, &block) ||
            map_get(&known, block.start))
            continue;
        map_set(&known, block.start, true);
        vector_push(heirs, (struct heir){ block.start, tag_stack(block_read_tag(block)),
                                          ownership->group_of[exit->node] });
    }
}

const uint32_t *explain_lost(struct explanation *explanation, const struct found_blocks *lost,
                             bool reclaimed, struct arena *scratch, struct pagemap *pagemap)
{
    if (lost->count == 0)
        return NULL;
    struct ownership ownership = { .explanation = explanation,
                                   .owner_of = ARENA_ARRAY(scratch, uint32_t, lost->count),
                                   .group_of = ARENA_ARRAY(scratch, uint32_t, lost->count),
                                   .reclaimed = reclaimed,
                                   .scratch.arena = scratch,
                                   .loop.arena = scratch,
                                   .seen_in.arena = scratch };
    if (explanation->notes_heirs)
        ownership.graph.exits.arena = scratch;
    block_graph_build(&ownership.graph, scratch, lost, pagemap);
    honour_heirs(&ownership);
    const struct graph *graph = &ownership.graph.graph;
    struct components components = components_find(graph, scratch);
    for (uint32_t position = 0; position < graph->node_count;) {
        struct component component = components_at(&components, graph, position);
        position += component.size;
        if (component_is_cycle(&component)) {
            place_cycle(&ownership, &component);
            continue;
        }
        uint32_t node = component.nodes[0], owner = ownership.owner_of[node];
        place(&ownership, node,
              group_under(&ownership, owner - 1, stack_key_of(&ownership, node), node,
                          owner ? RECORD_INDIRECT : RECORD_DIRECT));
    }
    if (explanation->notes_heirs)
        note_heirs(&ownership, scratch);
    return ownership.group_of;
}
