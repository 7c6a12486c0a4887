#include "process/heap_advice.h"

#include "collect/spilling.h"
#include "heap/chunks.h"
#include "process/process.h"

#include <sys/mman.h>

enum { DONTNEED_LOCKED = 24 };

/* The part that lies in the heap. */
static struct range clip(const void *pointer, size_t size)
{
    uintptr_t start = (uintptr_t)pointer, end = heap_space.start + heap_space.size;
    if (size == 0 || !heap_holds(start))
        return (struct range){ 0 };
    return (struct range){ start, size < end - start ? align_up(start + size, OS_PAGE_SIZE) : end };
}

static bool is_handed_over(struct range range)
{
    for (size_t index = chunk_of(range.start); index <= chunk_of(range.end - 1); index++)
        if (!chunk_is(index, CHUNK_HANDED_OVER))
            return false;
    return true;
}

void heap_advice_before_change(const void *start, size_t size)
{
    struct range range = clip(start, size);
    if (!range.start || is_handed_over(range))
        return;
    chunks_note_managed(range);
    if (chunks_are(range, CHUNK_ON_FILE) && activity_allows_caller()) {
        process_step_aside();
        spilling_restore(range);
        process_step_back();
    }
    for (size_t index = chunk_of(range.start); index <= chunk_of(range.end - 1); index++)
        chunk_flags[index] |= CHUNK_HANDED_OVER;
}

/* Mere hints about speed mean the same for a file. */
void heap_advice_before_madvise(const void *start, size_t size, int advice)
{
    if (advice > MADV_WILLNEED && advice != MADV_HUGEPAGE && advice != MADV_NOHUGEPAGE)
        heap_advice_before_change(start, size);
}

/* Where a chunk could not be brought back, the file's bytes would show in place of zeros. */
void heap_advice_after_madvise(const void *start, size_t size, int advice)
{
    struct range range = clip(start, size);
    if (!range.start || (advice != MADV_DONTNEED && advice != DONTNEED_LOCKED) ||
        !chunks_are(range, CHUNK_ON_FILE))
        return;
    for (uintptr_t page = range.start; page < range.end; page += OS_PAGE_SIZE) {
        if (!chunk_is(chunk_of(page), CHUNK_ON_FILE))
            continue;
        if (os_populate_for_writing(page, OS_PAGE_SIZE) == 0)
            memset((void *)page, 0, OS_PAGE_SIZE);
        else
            os_map_afresh(page, OS_PAGE_SIZE,
                          os_syscall(SYS_madvise, page, OS_PAGE_SIZE, OS_POPULATE_READ_ADVICE) == 0
                              ? PROT_READ
                              : PROT_NONE);
    }
}
