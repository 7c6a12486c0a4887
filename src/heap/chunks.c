#include "heap/chunks.h"

#include "base/after_fork.h"
#include "os/clock.h"
#include "os/task.h"

#include <errno.h>

_Atomic uint8_t chunk_flags[MOST_CHUNKS];
_Atomic uint32_t chunk_restorations;

static _Atomic size_t records;
static _Atomic uint32_t touching;

AFTER_FORK(forget_touching)
{
    touching = 0;
}

size_t page_set_count(const struct page_set *set)
{
    size_t count = 0;
    for (size_t i = 0; i < CHUNK_PAGES / 64; i++)
        count += (size_t)__builtin_popcountll(set->words[i]);
    return count;
}

bool page_sets_meet(const struct page_set *one, const struct page_set *other)
{
    for (size_t i = 0; i < CHUNK_PAGES / 64; i++)
        if (one->words[i] & other->words[i])
            return true;
    return false;
}

void page_set_unite(struct page_set *set, const struct page_set *more)
{
    for (size_t i = 0; i < CHUNK_PAGES / 64; i++)
        set->words[i] |= more->words[i];
}

void page_set_subtract(struct page_set *set, const struct page_set *less)
{
    for (size_t i = 0; i < CHUNK_PAGES / 64; i++)
        set->words[i] &= ~less->words[i];
}

uintptr_t heap_skip_away(uintptr_t page)
{
    enum { WORD_SPAN = 64 * OS_PAGE_SIZE };
    while (heap_holds(page)) {
        size_t index = chunk_of(page), number = page_in_chunk(page);
        if (chunk_is(index, CHUNK_DROPPED)) {
            page = chunk_range(index).end;
        } else if (chunk_is(index, CHUNK_ON_FILE)) {
            uint64_t here = ~chunk_record(index)->away.words[number / 64] >> number % 64;
            if (here)
                return page + (size_t)__builtin_ctzll(here) * OS_PAGE_SIZE;
            page = align_down(page, WORD_SPAN) + WORD_SPAN;
        } else {
            break;
        }
    }
    return page;
}

struct range chunks_first_on_file(struct range range)
{
    for (uintptr_t start = range.start; start < range.end;) {
        size_t index = chunk_of(start);
        uintptr_t limit = chunk_range(index).end < range.end ? chunk_range(index).end : range.end;
        if (chunk_is(index, CHUNK_ON_FILE)) {
            const struct page_set *restored = &chunk_record(index)->restored;
            while (start < limit && page_set_has(restored, page_in_chunk(start)))
                start += OS_PAGE_SIZE;
            uintptr_t end = start;
            while (end < limit && !page_set_has(restored, page_in_chunk(end)))
                end += OS_PAGE_SIZE;
            if (start < end)
                return (struct range){ start, end };
        }
        start = limit;
    }
    return (struct range){ 0 };
}

/* Callers may race, so each record is mapped by itself, by whoever comes first. */
bool chunks_make_records(void)
{
    size_t wanted = chunk_count() + 1;
    for (size_t next; (next = records) < wanted;) {
        long error = os_map_at((uintptr_t)chunk_record(next), sizeof(struct chunk));
        if (error && error != -EEXIST)
            return false;
        atomic_compare_exchange_strong(&records, &next, next + 1);
    }
    return true;
}

void chunks_begin_touching(void)
{
    touching++;
}

void chunks_end_touching(void)
{
    touching--;
}

void chunks_note_managed(struct range range)
{
    for (size_t index = chunk_of(range.start); index <= chunk_of(range.end - 1); index++)
        chunk_flags[index] |= CHUNK_MANAGED;
    while (touching)
        os_sleep(OS_MILLISECOND / 20);
}
