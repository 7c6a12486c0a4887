#include "reclaim/held.h"

#include "leak/components.h"
#include "leak/streams.h"
#include "reclaim/finalizers.h"
#include "reclaim/weak.h"

void held_add_roots(struct roots *roots)
{
    struct words words = { .arena = roots->arena };
    finalizers_list_roots(&words);
    roots_add(roots, ROOT_DECLARED, 0,
              (struct range){ (uintptr_t)words.items, (uintptr_t)(words.items + words.count) });
}

bool held_will_close(uintptr_t start)
{
    const struct attachment *attachment = attachment_find(start);
    return attachment && attachment->closes_stream && attachment->finalizer;
}

static const struct attachment *claim_on(struct found_block found)
{
    const struct attachment *attachment =
        tag_has_state(found.tag, BLOCK_LIVE) ? NULL : attachment_find(found.start);
    return attachment && (attachment->finalizer || attachment->has_weak) ? attachment : NULL;
}

struct loose_search {
    const struct block_graph *graph;
    struct indexes *loose;
};

static void note_near(void *argument, uintptr_t start)
{
    const struct loose_search *search = argument;
    uint32_t node = block_graph_node(search->graph, start);
    if (node != GRAPH_NO_NODE)
        vector_push(search->loose, node);
}

static void note_loose(void *argument, uintptr_t address, uintptr_t at, bool plain)
{
    const struct loose_search *search = argument;
    (void)at;
    if (!plain || block_graph_node(search->graph, address) == GRAPH_NO_NODE)
        heap_each_place_near(address, note_near, argument);
}

static void keep_graph(struct held *held, struct arena *arena, const struct block_graph *graph,
                       struct pagemap *pagemap)
{
    uint32_t count = graph->graph.node_count;
    struct indexes first_edge = { .arena = arena }, targets = { .arena = arena };
    vector_append(&first_edge, graph->graph.first_edge, (size_t)count + 1);
    vector_append(&targets, graph->graph.targets, first_edge.items[count]);
    held->graph = (struct graph){ count, first_edge.items, targets.items };
    struct block block;
    for (uint32_t node = 0; node < count; node++)
        if (block_find(graph->blocks[node].start, &block))
            block_each_pointer(block, pagemap, note_loose,
                               &(struct loose_search){ graph, &held->loose });
}

void held_spare_guarded(struct census *census, const struct loss_sites *earlier,
                        const struct map *answers)
{
    struct loss_sites sites;
    size_t left = 0;
    sites_init(&sites, census->lost.arena, earlier);
    vector_each(found, &census->lost) {
        const struct loss_site *site = sites_get(&sites, tag_stack(found->tag));
        if (!claim_on(*found) &&
            (site->misuses || answer_for(answers, tag_stack(found->tag), NULL) == RULE_SUPPRESSES))
            marker_add_block(&census->marker, found->start);
    }
    marker_run(&census->marker, COLOUR_POSSIBLE);
    vector_each(found, &census->lost)
        if (!claim_on(*found) || marker_colour(&census->marker, found->start) == COLOUR_NONE)
            census->lost.items[left++] = *found;
    census->lost.count = left;
}

void held_find(struct held *held, struct arena *arena, struct census *census, struct roots *roots)
{
    *held = (struct held){ .attached.arena = arena, .loose.arena = arena };
    if (attachments.last == ATTACHMENT_NONE)
        return;
    size_t claims = 0;
    bool any_weak = false;
    vector_each(found, &census->lost) {
        const struct attachment *attachment = claim_on(*found);
        if (attachment) {
            marker_add_block(&census->marker, found->start);
            any_weak |= attachment->has_weak;
            claims++;
        }
    }
    if (claims == 0)
        return;
    marker_run(&census->marker, COLOUR_KEPT);

    struct found_blocks members = { .arena = roots->arena };
    size_t left = 0;
    vector_reserve(&members, census->lost.count);
    vector_each(found, &census->lost) {
        if (marker_colour(&census->marker, found->start) != COLOUR_KEPT)
            census->lost.items[left++] = *found;
        else
            members.items[members.count++] = *found;
    }
    census->lost.count = left;

    struct block_graph graph = { 0 };
    block_graph_build(&graph, roots->arena, &members, &roots->pagemap);
    const uint32_t *order = components_find(&graph.graph, roots->arena).order;
    vector_reserve(&held->attached, claims);
    for (size_t i = 0; i < members.count; i++) {
        struct found_block found = members.items[order[i]];
        if (claim_on(found))
            vector_push(
                &held->attached,
                (struct held_block){ found.start, attachment_id_of(found.start), order[i] });
    }
    if (any_weak)
        keep_graph(held, arena, &graph, &roots->pagemap);
}

static struct found_block found_at(uintptr_t start)
{
    struct found_block found = { .start = start };
    found.tag = block_read_tag(found_block_place(found));
    return found;
}

void held_list_unasked(const struct held *held, const struct census *census,
                       const struct map *answers, struct unasked *unasked)
{
    bool any = false;
    vector_each(block, &held->attached) {
        if (held_will_close(block->start)) {
            answer_for(answers, tag_stack(found_at(block->start).tag), unasked);
            any = true;
        }
    }
    for (size_t i = 0; any && i < census->lost.count; i++)
        answer_for(answers, tag_stack(census->lost.items[i].tag), unasked);
}

/* Its memory is taken beforehand, so that nothing is abandoned with the lock held. */
struct rescue {
    bool *spared; /* by node */
    uint32_t *pending;
    size_t pending_count;
};

static void spare(struct rescue *rescue, uint32_t node)
{
    if (!rescue->spared[node])
        rescue->pending[rescue->pending_count++] = node;
    rescue->spared[node] = true;
}

static void spare_what_was_read(const struct held *held, struct rescue *rescue, uint32_t window)
{
    vector_each(block, &held->attached)
        if (attachment_at(block->attachment)->read_in == window)
            spare(rescue, block->node);
    if (rescue->pending_count == 0)
        return;
    vector_each(node, &held->loose)
        spare(rescue, *node);
    while (rescue->pending_count > 0) {
        uint32_t node = rescue->pending[--rescue->pending_count];
        graph_each_target(target, &held->graph, node)
            spare(rescue, *target);
    }
}

static bool has_served_probation(struct attachment *attachment, uint32_t window,
                                 const struct map *answers, struct settlement *settlement)
{
    struct found_block found = found_at(attachment->block);
    uint32_t checksum = streams_checksum(found_block_place(found), found.tag);
    bool lost_again = attachment->stream.lost_in == window - WINDOW_PHASES;
    bool changed = lost_again && checksum != attachment->stream.checksum;
    attachment->stream.lost_in = window;
    attachment->stream.checksum = checksum;
    settlement->streams_on_probation += !lost_again;
    /* The program uses it through a pointer that it hides. */
    if (changed)
        attachment->finalizer = NULL;
    if (!lost_again || changed || answer_for(answers, tag_stack(found.tag), NULL) != RULE_ALLOWS)
        return false;
    settlement->closed.items[settlement->closed.count++] = found;
    return true;
}

static void explain_closed(void *argument)
{
    const struct settlement *settlement = argument;
    vector_each(found, &settlement->closed)
        explanation_add_plain(settlement->explanation, *found, stream_kind(found->tag));
}

void held_settle(const struct held *held, const struct map *answers, struct settlement *settlement)
{
    struct arena *scratch = settlement->closed.arena;
    uint32_t nodes = held->graph.node_count;
    if (held->attached.count == 0)
        return;
    struct rescue rescue = { ARENA_ARRAY(scratch, bool, nodes),
                             ARENA_ARRAY(scratch, uint32_t, nodes), 0 };
    vector_reserve(&settlement->closed, held->attached.count);
    if (!attachments_lock_if_possible())
        return;
    uint32_t window = weak_block_readers();
    if (nodes > 0)
        spare_what_was_read(held, &rescue, window);
    /* No finalizer can leave the queue before the lock is released. */
    vector_each(block, &held->attached) {
        struct attachment *attachment = attachment_at(block->attachment);
        if ((nodes > 0 && rescue.spared[block->node]) || attachment->block != block->start ||
            attachment->queued)
            continue;
        settlement->weak_cleared += attachment->has_weak;
        attachment_clear_weak(attachment);
        if (attachment->finalizer &&
            (!attachment->closes_stream ||
             has_served_probation(attachment, window, answers, settlement))) {
            finalizers_enqueue(block->attachment);
            settlement->finalizers_queued++;
        }
        attachment_drop_if_empty(block->attachment);
    }
    weak_end_window();
    arena_try(explain_closed, settlement);
    attachments_unlock();
    if (settlement->finalizers_queued > 0)
        finalizers_wake();
}
