#include "reclaim/quarantine.h"

#include "heap/side_table.h"
#include "heap/usage.h"

static struct side_table free_stacks;
static _Atomic int64_t zombie_bytes;
static _Thread_local size_t unsettled_bytes;

void quarantine_start(void)
{
    thread_usual_state = BLOCK_WATCHED;
    for (struct thread *thread = threads_first(); thread; thread = thread->next)
        if (thread->ignore_depth == 0)
            thread->state_bits = tag_state_bits(thread_usual_state);
}

void quarantine_note_free(struct block block, stack_id freed_at)
{
    uint32_t *entry = side_table_make(&free_stacks, block.start);
    if (entry)
        *entry = freed_at;
    unsettled_bytes += block.size;
    /* A thread that has no record may be about to end. */
    if (unsettled_bytes >= USAGE_QUANTUM || !current_thread) {
        zombie_bytes += (int64_t)unsettled_bytes;
        unsettled_bytes = 0;
    }
}

size_t quarantine_bytes(void)
{
    int64_t bytes = zombie_bytes;
    return bytes > 0 ? (size_t)bytes : 0;
}

stack_id quarantine_freed_at(uintptr_t start)
{
    const uint32_t *entry = side_table_find(&free_stacks, start);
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
    zombie_bytes -= (int64_t)occupied;
    usage_count_swept((int64_t)occupied);
    return occupied;
}
