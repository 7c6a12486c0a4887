#include "os/memory.h"

#include "os/syscall.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

static const size_t private_span = OS_HEAP_TABLES_START - OS_PRIVATE_START;
static _Atomic size_t private_cursor;

static struct {
    uintptr_t start, end;
} ahead[4];
static size_t ahead_count;

static _Atomic bool map_unlocked;

/* What os_lock_pages leaves of the limit, for stacks to grow and for mappings to begin. It holds
 * that much meanwhile by locking the start of this module. */
enum { LOCK_MARGIN = 256 << 10, MOST_TRIES = 100 };
extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static long map(uintptr_t start, size_t size)
{
    long result = os_syscall(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1);
    return result < 0 ? result : 0;
}

/* After mlockall every new mapping counts against the limit, but an unlocked one may grow. */
static long map_without_lock(uintptr_t start, size_t size)
{
    long error = map(start, OS_PAGE_SIZE);
    for (int tries = 0; error == -EAGAIN && tries < MOST_TRIES; tries++) {
        os_syscall(SYS_munlock, own_start, LOCK_MARGIN);
        error = map(start, OS_PAGE_SIZE);
    }
    if (error)
        return error;
    map_unlocked = true;
    os_syscall(SYS_munlock, start, OS_PAGE_SIZE);
    long result = os_syscall(SYS_mremap, start, OS_PAGE_SIZE, size);
    if (result < 0)
        os_unmap((void *)start, OS_PAGE_SIZE);
    return result < 0 ? result : 0;
}

long os_map_at(uintptr_t start, size_t size)
{
    for (size_t i = 0; os_call_is_refused(SYS_mmap) && i < ahead_count; i++)
        if (start >= ahead[i].start && start + size <= ahead[i].end)
            return 0;
    long error = map_unlocked ? -EAGAIN : map(start, size);
    return error == -EAGAIN ? map_without_lock(start, size) : error;
}

void os_map_unlocked(bool unlocked)
{
    map_unlocked = unlocked;
}

bool os_maps_unlocked(void)
{
    return map_unlocked;
}

void os_lock_pages(uintptr_t start, size_t size, bool on_fault)
{
    if (os_syscall(SYS_mlock2, own_start, LOCK_MARGIN, MLOCK_ONFAULT) != 0)
        return;
    os_syscall(SYS_mlock2, start, size, on_fault ? MLOCK_ONFAULT : 0);
    os_syscall(SYS_munlock, own_start, LOCK_MARGIN);
}

void *os_map_private(size_t size)
{
    size = align_up(size, OS_PAGE_SIZE);
    if (size == 0 || size > private_span / 4)
        return NULL;
    /* The cursor wraps around, and then steps over what is still mapped. */
    for (size_t tried = 0; tried < private_span; tried += size) {
        size_t offset = atomic_fetch_add(&private_cursor, size) % private_span;
        if (offset + size > private_span)
            continue;
        long error = os_map_at(OS_PRIVATE_START + offset, size);
        if (error != -EEXIST)
            return error ? NULL : (void *)(OS_PRIVATE_START + offset);
    }
    return NULL;
}

long os_map_afresh(uintptr_t start, size_t size, int protection)
{
    long result = os_syscall(SYS_mmap, start, size, protection,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
    return result < 0 ? result : 0;
}

long os_populate_for_writing(uintptr_t start, size_t size)
{
    return os_syscall(SYS_madvise, start, size, OS_POPULATE_ADVICE);
}

void os_prefer_huge_pages(uintptr_t start, size_t size)
{
    os_syscall(SYS_madvise, start, size, MADV_HUGEPAGE);
}

static bool fill_gaps(uintptr_t start, size_t size)
{
    long error = os_map_at(start, size);
    size_t half = align_down(size / 2, OS_PAGE_SIZE);
    if (error != -EEXIST || !half)
        return !error || error == -EEXIST;
    return fill_gaps(start, half) && fill_gaps(start + half, size - half);
}

bool os_map_ahead(uintptr_t start, size_t size)
{
    size = align_up(size, OS_PAGE_SIZE);
    if (ahead_count == sizeof ahead / sizeof *ahead || !fill_gaps(start, size))
        return false;
    ahead[ahead_count].start = start;
    ahead[ahead_count++].end = start + size;
    return true;
}

void os_map_private_ahead(size_t size)
{
    os_map_ahead(OS_PRIVATE_START + private_cursor % private_span, size);
}

void os_unmap(void *start, size_t size)
{
    os_syscall(SYS_munmap, start, size);
}
