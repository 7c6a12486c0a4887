#include "leak/questions.h"

#include "leak/components.h"
#include "leak/explanation.h"

enum { MOST_REFERRERS = 100 };

struct search {
    struct live_profile *profile;
    const struct marker *marker;
    struct block subject;
    const struct holder *holder; /* what is being scanned, or else: */
    struct block block;
};

static inline void note_referrer(void *argument, uintptr_t pointer, uintptr_t at, bool plain)
{
    struct search *search = argument;
    struct record_why *why = &search->profile->about.why;
    struct block subject = search->subject;
    /* What a possibly lost block has is a pointer that only the generous reading follows. */
    bool points = why->answer == RECORD_IS_POSSIBLE
                      ? pointer + sizeof pointer - subject.start <= subject.size
                      : plain && pointer - subject.start < subject.size &&
                            block_takes_pointer(subject, block_read_tag(subject), pointer);
    if (!points || why->referrer_count++ >= MOST_REFERRERS)
        return;
    struct record_link link = search->holder ? holder_link(search->holder, at)
                                             : block_link(search->block, at - search->block.start);
    if (!search->holder && marker_colour(search->marker, search->block.start) != COLOUR_REACHABLE)
        link.holder = RECORD_IN_LOST_BLOCK;
    vector_push(&search->profile->links, link);
    why->referrers.count++;
}

static void search_block(struct block block, void *argument)
{
    struct search *search = argument;
    if (block_find_in_use(block.start, &search->block))
        block_each_pointer(block, search->marker->pagemap, note_referrer, search);
}

void question_why(struct live_profile *profile, uintptr_t address, const struct marker *marker,
                  const struct holders *holders)
{
    struct record_why *why = &profile->about.why;
    struct search search = { .profile = profile, .marker = marker };
    *why = (struct record_why){ .address = address, .answer = RECORD_IS_NO_BLOCK };
    if (!block_find_in_use(address, &search.subject))
        return;
    enum colour colour = marker_colour(marker, search.subject.start);
    why->answer = colour == COLOUR_REACHABLE  ? RECORD_IS_REACHABLE
                  : colour == COLOUR_POSSIBLE ? RECORD_IS_POSSIBLE
                                              : RECORD_IS_LOST;
    why->path = (struct record_path){ (uint32_t)profile->links.count, 1 };
    vector_push(&profile->links, block_link(search.subject, 0));

    why->referrers.first = (uint32_t)profile->links.count;
    vector_each(holder, holders) {
        search.holder = holder;
        if (!holder->is_copy)
            heap_each_pointer(holder->range, note_referrer, &search);
    }
    search.holder = NULL;
    heap_each_place(search_block, &search);
}

struct gathering {
    const struct live_graph *live;
    bool *in_cycle;
    struct found_blocks members;
};

static void gather_member(struct block block, void *argument)
{
    struct gathering *gathering = argument;
    uint32_t node = live_graph_node(gathering->live, block.start);
    if (node != GRAPH_NO_NODE && gathering->in_cycle[node] &&
        gathering->live->nodes[node].start == block.start && tag_is_intact(block_read_tag(block)))
        vector_push(&gathering->members,
                    (struct found_block){ block.start, block_read_tag(block) });
}

static void add_cycle(struct live_profile *profile, const struct record_cycle *cycle,
                      const struct record_edge *edges)
{
    vector_push(&profile->cycles, (struct record_live_cycle){
                                      .shape = cycle->shape,
                                      .loop = { (uint32_t)profile->links.count, cycle->edge_count },
                                      .count = cycle->count,
                                      .smallest = cycle->smallest,
                                      .largest = cycle->largest,
                                      .loop_length = cycle->loop_length,
                                  });
    for (const struct record_edge *edge = edges; edge < edges + cycle->edge_count; edge++)
        vector_push(&profile->links, (struct record_link){ .holder = RECORD_IN_BLOCK,
                                                           .id = edge->stack,
                                                           .size = edge->block_size,
                                                           .offset = edge->offset,
                                                           .times = 1 });
}

/* Their members are explained as if they were lost, which gives shapes and loops. */
void question_cycles(struct live_profile *profile, const struct live_graph *live,
                     struct pagemap *pagemap, struct arena *scratch)
{
    const struct graph *graph = &live->graph;
    struct gathering gathering = { live,
                                   ARENA_ARRAY(scratch, bool, graph->node_count),
                                   { .arena = scratch } };
    struct components components = components_find(graph, scratch);
    for (uint32_t position = 0; position < graph->node_count;) {
        struct component component = components_at(&components, graph, position);
        bool is_cycle = component_is_cycle(&component);
        for (uint32_t i = 0; i < component.size; i++)
            gathering.in_cycle[component.nodes[i]] = is_cycle;
        position += component.size;
    }
    heap_each_place(gather_member, &gathering);

    struct explanation explanation;
    explanation_init(&explanation, scratch, &(struct explanation){ 0 });
    explain_lost(&explanation, &gathering.members, false, scratch, pagemap);
    vector_each(cycle, &explanation.cycles)
        add_cycle(profile, cycle, explanation.edges.items + cycle->first_edge);
    vector_each(group, &explanation.groups) {
        if (group->kind != RECORD_CYCLE)
            continue;
        profile->cycles.items[group->cycle].amount.blocks += group->amount.blocks;
        profile->cycles.items[group->cycle].amount.bytes += group->amount.bytes;
    }
    profile->about.has_cycles = true;
}
