#include "spill/drop.h"

#include "os/syscall.h"
#include "spill/hazards.h"
#include "spill/ledger.h"

#include <sys/mman.h>

/* A chunk that has a block in use is passed over this many times. */
enum { ROUNDS_OF_REST = 16 };

static void forget(const volatile void *table, size_t size)
{
    os_syscall(SYS_madvise, table, size, MADV_DONTNEED);
}

static void forget_record(size_t index)
{
    bool in_lanes = chunk_is(index, CHUNK_IN_LANES);
    if (in_lanes && !lanes_has_forgotten(index))
        return;
    bool reusable =
        os_syscall(SYS_madvise, chunk_record(index), sizeof(struct chunk), MADV_DONTNEED) == 0 &&
        in_lanes;
    chunk_flags[index] = CHUNK_DROPPED | (reusable ? CHUNK_REUSABLE : 0);
}

static bool looks_untouched(size_t index, const struct drop *drop, const struct mappings *mappings)
{
    const struct chunk *chunk = chunk_record(index);
    const struct mapping *mapping = mappings_find(mappings, chunk_range(index).start);
    page_entry first = heap_page_get(chunk_range(index).start);
    pages_notice_use(index, drop->notice);
    /* After a change of user there is no pagemap, and only the count of pages tells. */
    return page_set_count(&chunk->used) == 0 &&
           !page_sets_meet(&chunk->losers, ledger_hiding_sites()) &&
           !hazard_in_mappings(mappings, chunk_range(index)) &&
           (drop->notice.pagemap >= 0 || !chunk_is(index, CHUNK_ON_FILE) ||
            mapping->resident <= chunk->resident_pages * OS_PAGE_SIZE) &&
           !(page_is_small(first) && first & PAGE_PHASE_MASK);
}

static void unmap_chunk(size_t index)
{
    uintptr_t start = chunk_range(index).start;
    chunk_flags[index] = (chunk_flags[index] & CHUNK_IN_LANES) | CHUNK_DROPPED;
    for (size_t page = 0; page < CHUNK_PAGES; page++)
        heap_page_set(start + page * OS_PAGE_SIZE, PAGE_CLEAN);
    os_unmap((void *)start, CHUNK_SIZE);
    forget(heap_page(start), OS_PAGE_SIZE);
    forget(heap_large_record(start), OS_PAGE_SIZE);
    forget_record(index);
}

static void take_off(size_t *wanted, size_t bytes)
{
    *wanted -= bytes < *wanted ? bytes : *wanted;
}

static bool drop_chunk(size_t index, struct drop *drop, struct held_slots *hold)
{
    struct chunk *chunk = chunk_record(index);
    struct page_set lost;
    pages_find_lost(index, hold, &lost);
    chunks_begin_touching();
    bool droppable = page_set_count(&lost) == CHUNK_PAGES && !chunk_is(index, CHUNK_MANAGED);
    if (droppable) {
        size_t on_file = chunk->native_bytes;
        record_amount_add(&drop->dropped,
                          pages_credit(index, &lost, (const char *)chunk_range(index).start, true));
        if (chunk->spilled_by == depot_first_own_id()) {
            record_amount_add(&drop->dropped, chunk->spilled);
            record_amount_add(&drop->were_spilled, chunk->spilled);
        }
        take_off(&drop->total_bytes, chunk->native_bytes);
        take_off(&drop->resident_bytes, chunk->native_bytes - on_file);
        drop->chunks++;
        unmap_chunk(index);
    }
    chunks_end_touching();
    if (!droppable)
        lanes_release_held(hold, NULL);
    return droppable;
}

void drop_oldest(struct drop *drop, struct arena *scratch)
{
    static uint32_t round;
    struct mappings mappings = { .arena = scratch };
    struct held_slots *hold = arena_allocate(scratch, sizeof *hold);
    size_t count = chunk_count(), oldest = lanes_oldest_chunk();
    if (!mappings_read(&mappings, true))
        return;
    round++;
    for (size_t step = 0; step < count && (drop->total_bytes || drop->resident_bytes); step++) {
        size_t index = (oldest + step) % count;
        if (chunk_is(index, CHUNK_DROPPED) && chunk_is(index, CHUNK_IN_LANES))
            forget_record(index);
        if (!chunk_is(index, CHUNK_HAS_LOSSES) || chunk_record(index)->drop_from > round ||
            (chunk_is(index, CHUNK_ON_FILE) && !drop->total_bytes))
            continue;
        if (!(looks_untouched(index, drop, &mappings) && drop_chunk(index, drop, hold)) &&
            chunk_is(index, CHUNK_ON_FILE))
            chunk_record(index)->drop_from = round + ROUNDS_OF_REST;
    }
}
