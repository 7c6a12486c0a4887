#include "reclaim/quarantine.h"

#include "heap/annex.h"
#include "heap/usage.h"

static struct annex free_stacks;

void quarantine_start(void)
{
    thread_usual_state = BLOCK_WATCHED;
    for (struct thread *thread = threads_first(); thread; thread = thread->next)
        if (thread->ignore_depth == 0)
            thread->state_bits = tag_state_bits(thread_usual_state);
}

void quarantine_note_free(uintptr_t start, stack_id freed_at)
{
    uint32_t *entry = annex_make(&free_stacks, start);
    if (entry)
        *entry = freed_at;
}

stack_id quarantine_freed_at(uintptr_t start)
{
    const uint32_t *entry = annex_find(&free_stacks, start);
    return entry ? *entry : STACK_UNKNOWN;
}

void quarantine_keep_held(struct census *census)
{
    struct marker *marker = &census->marker;
    if (census->zombies.count == 0)
        return;
    marker->enters_zombies = true;
    vector_each(start, &marker->zombies)
        marker_add_block(marker, *start);
    marker_run(marker, COLOUR_KEPT);
}

void quarantine_find_unheld(struct census *census, struct words *unheld)
{
    struct marker *marker = &census->marker;
    if (census->zombies.count == 0)
        return;
    vector_each(found, &census->lost)
        marker_add_block(marker, found->start);
    vector_each(found, &census->possible)
        marker_add_block(marker, found->start);
    marker_run(marker, COLOUR_KEPT);
    vector_reserve(unheld, census->zombies.count);
    vector_each(start, &census->zombies)
        if (marker_colour(marker, *start) == COLOUR_NONE)
            unheld->items[unheld->count++] = *start;
}

size_t quarantine_release(const struct words *unheld, struct words *swept)
{
    size_t occupied = 0;
    struct block block;
    vector_reserve(swept, unheld->count);
    vector_each(start, unheld) {
        block_tag tag = block_find(*start, &block) ? block_read_tag(block) : 0;
        if (!tag_has_state(tag, BLOCK_ZOMBIE))
            continue;
        block_write_tag(block, tag_with_state(tag, BLOCK_FREED));
        swept->items[swept->count++] = *start;
        occupied += block.size;
    }
    usage_count_swept(occupied);
    return occupied;
}
