#include "leak/census.h"

#include "leak/streams.h"

struct census_work {
    struct census *census;
    struct roots *roots;
    struct found_blocks unreached;
    stack_id first_own;
    bool (*will_close)(uintptr_t start);
};

/* An overrun of a few bytes leaves a tag's state and stack. That is enough for a report. */
static block_tag mend(struct block block, block_tag tag)
{
    if (tag_is_intact(tag) || !tag_has_state(tag, BLOCK_LIVE) || tag_stack(tag) == STACK_UNKNOWN ||
        tag_stack(tag) >= depot_id_limit() || block_is_large(block))
        return tag;
    return tag_seal(tag >> TAG_BIRTH_SHIFT << TAG_BIRTH_SHIFT);
}

/* Damaged, ignored and inherited blocks are kept, so they are roots. */
static void note_unreached(struct block block, block_tag tag, void *argument)
{
    struct census_work *work = argument;
    struct marker *marker = &work->census->marker;
    if (marker->roots_for_report)
        tag = mend(block, tag);
    if (tag_is_freed(tag))
        vector_push(&work->census->zombies, block.start);
    else if (!tag_is_intact(tag) || tag_has_state(tag, BLOCK_IGNORED) ||
             tag_is_inherited(tag, work->first_own))
        marker_add_block(marker, block.start);
    else
        vector_push(&work->unreached, (struct found_block){ block.start, tag });
}

static bool stays_open(const struct census_work *work, uintptr_t start)
{
    return marker_colour(&work->census->marker, start) == COLOUR_NONE &&
           !(work->will_close && work->will_close(start));
}

static void find_lost_streams(struct census_work *work)
{
    struct census *census = work->census;
    struct marker *marker = &census->marker;
    struct block block;
    vector_each(stream, streams_open())
        if (block_find_in_use(*stream, &block) && stays_open(work, block.start))
            vector_push(&census->streams,
                        (struct found_block){ block.start, block_read_tag(block) });
    vector_each(found, &work->unreached)
        if (tag_has_state(found->tag, BLOCK_DIRECTORY) && stays_open(work, found->start))
            vector_push(&census->streams, *found);
    vector_each(found, &census->streams)
        marker_add_block(marker, found->start);
    marker_run(marker, COLOUR_KEPT);
}

static void mark_from_roots(struct census_work *work)
{
    struct marker *marker = &work->census->marker;
    vector_each(root, &work->roots->list)
        marker_add_range(marker, root->range);
    marker_run(marker, COLOUR_REACHABLE);
    marker_each_unmarked(marker, note_unreached, work);
    marker_run(marker, COLOUR_REACHABLE);
    work->census->reachable = marker->marked;
    if (BILGE_CHECKING) {
        vector_each(root, &work->roots->list)
            marker_check_range(marker, root->range);
        heap_each_place(marker_check_block, marker);
    }
    if (work->unreached.count == 0)
        return;
    marker_run(marker, COLOUR_POSSIBLE);
    if (!work->roots->doubt)
        find_lost_streams(work);
}

static void take(struct census *census, struct roots *roots, bool (*will_close)(uintptr_t start),
                 const struct ranges *roots_for_report)
{
    struct arena *arena = roots->arena;
    *census =
        (struct census){ .possible.arena = arena, .streams.arena = arena, .zombies.arena = arena };
    struct census_work work = {
        census, roots, { .arena = arena }, depot_first_own_id(), will_close
    };
    marker_init(&census->marker, arena, &roots->pagemap);
    census->marker.roots_for_report = roots_for_report;
    mark_from_roots(&work);

    census->lost = work.unreached;
    census->lost.count = 0;
    vector_each(found, &work.unreached) {
        enum colour colour = marker_colour(&census->marker, found->start);
        if (colour == COLOUR_POSSIBLE || (colour == COLOUR_NONE && roots->doubt)) {
            vector_push(&census->possible, *found);
        } else if (colour == COLOUR_NONE) {
            struct block block;
            if (block_find(found->start, &block))
                census->lost_bytes += block_requested(block, found->tag);
            census->lost.items[census->lost.count++] = *found;
        }
    }
}

void census_take(struct census *census, struct roots *roots, bool (*will_close)(uintptr_t start))
{
    take(census, roots, will_close, NULL);
}

void census_take_for_report(struct census *census, struct roots *roots)
{
    struct ranges *ranges = arena_allocate(roots->arena, sizeof *ranges);
    ranges->arena = roots->arena;
    vector_each(root, &roots->list)
        vector_push(ranges, root->range);
    take(census, roots, NULL, ranges);
}
