#include "process/heap_advice.h"

#include "collect/spilling.h"
#include "heap/chunks.h"
#include "process/process.h"

#include <limits.h>
#include <sys/mman.h>

enum { DONTNEED_LOCKED = 24 };

/* The part that lies in the heap. */
static struct range clip(const void *pointer, size_t size)
{
    uintptr_t start = (uintptr_t)pointer, end = heap_space.start + heap_space.size;
    if (size == 0 || !heap_holds(start))
        return (struct range){ 0 };
    return (struct range){ align_down(start, OS_PAGE_SIZE),
                           size < end - start ? align_up(start + size, OS_PAGE_SIZE) : end };
}

static bool is_handed_over(struct range range)
{
    for (size_t index = chunk_of(range.start); index <= chunk_of(range.end - 1); index++)
        if (!chunk_is(index, CHUNK_HANDED_OVER))
            return false;
    return true;
}

static bool is_on_file(struct range range)
{
    return range_size(chunks_first_on_file(range)) > 0;
}

/* Returns whether some pages could not be brought back. */
static bool hand_over(const void *start, size_t size)
{
    struct range range = clip(start, size);
    if (!range.start)
        return false;
    if (!is_handed_over(range)) {
        chunks_note_managed(range);
        for (size_t index = chunk_of(range.start); index <= chunk_of(range.end - 1); index++)
            chunk_flags[index] |= CHUNK_HANDED_OVER;
    }
    if (is_on_file(range) && activity_allows_caller()) {
        process_step_aside();
        spilling_restore(range);
        process_step_back();
    }
    return is_on_file(range);
}

void heap_advice_before_change(const void *start, size_t size)
{
    hand_over(start, size);
}

/* Mere hints about speed mean the same for a file. */
bool heap_advice_before_madvise(const void *start, size_t size, int advice)
{
    return advice > MADV_WILLNEED && advice != MADV_HUGEPAGE && advice != MADV_NOHUGEPAGE &&
           hand_over(start, size) && (advice == MADV_DONTNEED || advice == DONTNEED_LOCKED);
}

bool heap_advice_before_remap(const void *start, size_t old_size, size_t size, int flags,
                              const void *wanted)
{
    if (flags & MREMAP_FIXED)
        hand_over(wanted, size);
    return hand_over(start, old_size) && flags & MREMAP_DONTUNMAP;
}

static void zero_page(uintptr_t page)
{
    if (os_populate_for_writing(page, OS_PAGE_SIZE) == 0)
        memset((void *)page, 0, OS_PAGE_SIZE);
    else
        os_map_afresh(page, OS_PAGE_SIZE,
                      os_syscall(SYS_madvise, page, OS_PAGE_SIZE, OS_POPULATE_READ_ADVICE) == 0
                          ? PROT_READ
                          : PROT_NONE);
}

/* Another thread may restore the pages at any moment, with the file's bytes in them. */
void heap_advice_make_zeros(const void *start, size_t size)
{
    struct range range = clip(start, size), part;
    for (bool is_settled = !range.start; !is_settled;) {
        uint32_t restorations = chunk_restorations;
        os_syscall(SYS_madvise, range.start, range_size(range), MADV_DONTNEED);
        for (struct range rest = range; range_size(part = chunks_first_on_file(rest)) > 0;
             rest.start = part.end)
            for (uintptr_t page = part.start; page < part.end; page += OS_PAGE_SIZE)
                zero_page(page);
        is_settled = chunk_restorations == restorations;
    }
}

/* The kernel takes no other advice for another process. */
static bool may_be_for_another_process(int advice)
{
    return advice == MADV_WILLNEED || advice == MADV_COLD || advice == MADV_PAGEOUT ||
           advice == OS_COLLAPSE_ADVICE;
}

static bool is_readable(const void *start, size_t size)
{
    uintptr_t page = align_down((uintptr_t)start, OS_PAGE_SIZE);
    return os_syscall(SYS_madvise, page, (uintptr_t)start + size - page, OS_POPULATE_READ_ADVICE) ==
           0;
}

bool heap_advice_before_process_madvise(const struct iovec *ranges, size_t count, int advice)
{
    bool owes_zeros = false;
    if (may_be_for_another_process(advice) || count > IOV_MAX ||
        !is_readable(ranges, count * sizeof *ranges))
        return false;
    for (size_t i = 0; i < count; i++)
        owes_zeros |= heap_advice_before_madvise(ranges[i].iov_base, ranges[i].iov_len, advice);
    return owes_zeros;
}

void heap_advice_make_zeros_in(const struct iovec *ranges, size_t count, ssize_t advised)
{
    for (size_t i = 0; i < count && advised > 0; advised -= (ssize_t)ranges[i++].iov_len)
        heap_advice_make_zeros(ranges[i].iov_base, ranges[i].iov_len);
}
