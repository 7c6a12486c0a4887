#include "os/pagemap.h"

#include "os/memory.h"
#include "os/procfs.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>

enum { GUARD_BIT = 58, FILE_BIT = 61, SWAPPED_BIT = 62, PRESENT_BIT = 63 };

enum { WRITTEN = 1, ORDINARY = 2 };

void pagemap_open_resident(struct pagemap *map)
{
    /* Common system call filters kill on mincore, and it takes a swapped page for an unused one. */
    struct sysinfo system = { 0 };
    bool usable = os_syscall(SYS_prctl, PR_GET_SECCOMP) == 0 &&
                  os_syscall(SYS_sysinfo, &system) == 0 && system.freeswap == system.totalswap;
    *map = (struct pagemap){ .source = usable ? PAGEMAP_RESIDENT : PAGEMAP_UNKNOWN, .file = -1 };
}

void pagemap_open(struct pagemap *map)
{
    *map = (struct pagemap){ .file = procfs_open("thread-self/pagemap", O_RDONLY) };
    if (map->file < 0)
        pagemap_open_resident(map);
}

void pagemap_close(struct pagemap *map)
{
    if (map->source == PAGEMAP_EXACT)
        os_syscall(SYS_close, map->file);
    map->source = PAGEMAP_UNKNOWN;
}

static bool read_exact(struct pagemap *map, size_t pages)
{
    uint64_t entries[PAGEMAP_BATCH] = { 0 };
    size_t size = pages * sizeof *entries;
    if (os_syscall(SYS_pread64, map->file, entries, size,
                   map->batch.start / OS_PAGE_SIZE * sizeof *entries) != (long)size)
        return false;
    for (size_t i = 0; i < pages; i++)
        map->pages[i] =
            (uint8_t)(((entries[i] >> PRESENT_BIT | entries[i] >> SWAPPED_BIT) &
                       ~(entries[i] >> FILE_BIT | entries[i] >> GUARD_BIT) & WRITTEN) |
                      ((entries[i] >> SWAPPED_BIT | entries[i] >> GUARD_BIT) & 1 ? 0 : ORDINARY));
    return true;
}

bool pagemap_find_present(long file, uintptr_t start, size_t count, bool *present)
{
    uint64_t entries[PAGEMAP_BATCH] = { 0 };
    for (size_t done = 0; done < count; done += PAGEMAP_BATCH) {
        size_t pages = count - done < PAGEMAP_BATCH ? count - done : PAGEMAP_BATCH;
        if (file < 0 || os_syscall(SYS_pread64, file, entries, pages * sizeof *entries,
                                   (start / OS_PAGE_SIZE + done) * sizeof *entries) !=
                            (long)(pages * sizeof *entries))
            return false;
        for (size_t i = 0; i < pages; i++)
            present[done + i] = (entries[i] >> PRESENT_BIT | entries[i] >> SWAPPED_BIT) & 1;
    }
    return true;
}

static bool read_resident(struct pagemap *map, size_t pages)
{
    unsigned char resident[PAGEMAP_BATCH] = { 0 };
    if (os_syscall(SYS_mincore, map->batch.start, pages * OS_PAGE_SIZE, resident) != 0)
        return false;
    for (size_t i = 0; i < pages; i++)
        map->pages[i] = resident[i] & WRITTEN;
    return true;
}

static uint8_t look_up(struct pagemap *map, uintptr_t page, uintptr_t end)
{
    if (!range_holds(map->batch, page)) {
        size_t pages = (align_up(end, OS_PAGE_SIZE) - page) / OS_PAGE_SIZE;
        pages = pages < PAGEMAP_BATCH ? pages : PAGEMAP_BATCH;
        map->batch = (struct range){ page, page + pages * OS_PAGE_SIZE };
        if (!(map->source == PAGEMAP_EXACT ? read_exact(map, pages) : read_resident(map, pages)))
            memset(map->pages, WRITTEN, sizeof map->pages);
    }
    return map->pages[(page - map->batch.start) / OS_PAGE_SIZE];
}

bool pagemap_is_ordinary(struct pagemap *map, uintptr_t page, uintptr_t end)
{
    return map->source == PAGEMAP_EXACT && look_up(map, page, end) & ORDINARY;
}

struct range pagemap_first_written(struct pagemap *map, struct range range)
{
    if (map->source == PAGEMAP_UNKNOWN)
        return range;
    uintptr_t start = align_down(range.start, OS_PAGE_SIZE);
    while (start < range.end && !(look_up(map, start, range.end) & WRITTEN))
        start += OS_PAGE_SIZE;
    if (start >= range.end)
        return (struct range){ range.end, range.end };
    uintptr_t end = start + OS_PAGE_SIZE;
    while (end < range.end && look_up(map, end, range.end) & WRITTEN)
        end += OS_PAGE_SIZE;
    return (struct range){ start > range.start ? start : range.start,
                           end < range.end ? end : range.end };
}
