#include "leak/census.h"

#include "leak/streams.h"

struct survey {
    struct census *census;
    struct roots *roots;
    struct found_blocks unreached;
    stack_id first_own;
    struct words open_streams;
    bool (*will_close)(uintptr_t start);
};

/* Damaged, ignored and inherited blocks are kept, so they are roots. */
static void note_unreached(struct block block, block_tag tag, void *argument)
{
    struct survey *survey = argument;
    struct marker *marker = &survey->census->marker;
    if (tag_is_freed(tag))
        vector_push(&survey->census->zombies, block.start);
    else if (!tag_is_intact(tag) || tag_has_state(tag, BLOCK_IGNORED) ||
             tag_is_inherited(tag, survey->first_own))
        marker_add_block(marker, block.start);
    else
        vector_push(&survey->unreached, (struct found_block){ block.start, tag });
}

static bool stays_open(const struct survey *survey, uintptr_t start)
{
    return marker_colour(&survey->census->marker, start) == COLOUR_NONE &&
           !(survey->will_close && survey->will_close(start));
}

static void find_lost_streams(struct survey *survey)
{
    struct census *census = survey->census;
    struct marker *marker = &census->marker;
    struct block block;
    vector_each(stream, &survey->open_streams)
        if (block_find_in_use(*stream, &block) && stays_open(survey, block.start))
            vector_push(&census->streams,
                        (struct found_block){ block.start, block_read_tag(block) });
    vector_each(found, &survey->unreached)
        if (tag_has_state(found->tag, BLOCK_DIRECTORY) && stays_open(survey, found->start))
            vector_push(&census->streams, *found);
    vector_each(found, &census->streams)
        marker_add_block(marker, found->start);
    marker_run(marker, COLOUR_KEPT);
}

static void mark_from_roots(void *argument)
{
    struct survey *survey = argument;
    struct marker *marker = &survey->census->marker;
    vector_each(root, &survey->roots->list)
        marker_add_range(marker, root->range);
    marker_run(marker, COLOUR_REACHABLE);
    marker_each_unmarked(marker, note_unreached, survey);
    marker_run(marker, COLOUR_REACHABLE);
    survey->census->reachable = marker->marked;
    if (survey->unreached.count == 0)
        return;
    marker_run(marker, COLOUR_POSSIBLE);
    if (!survey->roots->doubt)
        find_lost_streams(survey);
}

void census_take(struct census *census, struct roots *roots, bool (*will_close)(uintptr_t start))
{
    struct arena *arena = roots->arena;
    *census =
        (struct census){ .possible.arena = arena, .streams.arena = arena, .zombies.arena = arena };
    struct survey survey = {
        census, roots, { .arena = arena }, depot_first_own_id(), { .arena = arena }, will_close
    };
    marker_init(&census->marker, arena, &roots->pagemap);
    streams_hide_list_during(mark_from_roots, &survey, &survey.open_streams);

    census->lost = survey.unreached;
    census->lost.count = 0;
    vector_each(found, &survey.unreached) {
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
