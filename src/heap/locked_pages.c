#include "heap/locked_pages.h"

#include "base/after_fork.h"
#include "heap/space.h"
#include "os/syscall.h"

#include <sys/mman.h>

_Atomic int locked_pages_flags;

static void lock(uintptr_t start, size_t size)
{
    os_lock_pages(start, size, locked_pages_flags & MCL_ONFAULT);
}

void locked_pages_start(int flags)
{
    locked_pages_flags = flags;
    uintptr_t end = heap_space.start + heap_space.size, run = heap_space.start;
    for (uintptr_t page = run; page <= end; page += OS_PAGE_SIZE) {
        if (page < end && heap_page_get(page) != PAGE_CLEAN && heap_page_get(page) != PAGE_DIRTY)
            continue;
        if (run < page)
            lock(run, page - run);
        run = page + OS_PAGE_SIZE;
    }
}

void locked_pages_change(uintptr_t start, size_t size, bool used)
{
    if (!os_maps_unlocked())
        return;
    if (!used) {
        /* What they held must not reach the swap either. */
        os_syscall(SYS_munlock, start, size);
        os_syscall(SYS_madvise, start, size, MADV_DONTNEED);
    } else if (locked_pages_flags & MCL_FUTURE) {
        lock(start, size);
    }
}

AFTER_FORK(forget_locks)
{
    locked_pages_flags = 0;
    os_map_unlocked(false);
}
