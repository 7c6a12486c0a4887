/* bilge's place in the address space, and memory that is never a root. Context: anywhere. */
#ifndef BILGE_OS_MEMORY_H
#define BILGE_OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OS_PAGE_SIZE ((size_t)4096)
#define OS_HUGE_PAGE_SIZE ((size_t)2 << 20)

/* Everything that bilge maps lies in one window, far from where the kernel places mappings, so one
 * comparison tells it from the program's memory. Nothing is reserved ahead of use. */
#define OS_WINDOW_START ((uintptr_t)0x1b00 << 32)
#define OS_ARENAS_START OS_WINDOW_START
#define OS_PRIVATE_START ((uintptr_t)0x1d00 << 32)
#define OS_HEAP_TABLES_START ((uintptr_t)0x1e00 << 32)
#define OS_HEAP_START ((uintptr_t)0x1e81 << 32)
#define OS_WINDOW_END ((uintptr_t)0x1f00 << 32)

/* MADV_POPULATE_READ and MADV_POPULATE_WRITE, and MADV_COLLAPSE of Linux 6.1. */
enum { OS_POPULATE_READ_ADVICE = 22, OS_POPULATE_ADVICE = 23, OS_COLLAPSE_ADVICE = 25 };

static inline bool os_window_overlaps(uintptr_t start, size_t size)
{
    return start < OS_WINDOW_END && start + size > OS_WINDOW_START;
}

/* `alignment` is a power of two. */
static inline uintptr_t align_up(uintptr_t value, uintptr_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

static inline uintptr_t align_down(uintptr_t value, uintptr_t alignment)
{
    return value & ~(alignment - 1);
}

/* Maps zeroed pages at exactly this address, replacing nothing. Returns 0 or -errno. */
long os_map_at(uintptr_t start, size_t size);

/* Whether what bilge maps from now on stays unlocked, whatever mlockall was told. It does once a
 * mapping would break the limit on locked memory. */
void os_map_unlocked(bool unlocked);
bool os_maps_unlocked(void);

/* Does nothing if that would all but use up the limit. */
void os_lock_pages(uintptr_t start, size_t size, bool on_fault);

/* Zeroed pages inside the window, or NULL. Takes no lock. */
void *os_map_private(size_t size);

/* Replaces whatever is there by zeroed pages. Returns 0 or -errno. */
long os_map_afresh(uintptr_t start, size_t size, int protection);

/* Makes pages present, writable and this process's alone, as a write would, but without a fault
 * that could be fatal. Returns 0 or -errno. It needs Linux 5.14. */
long os_populate_for_writing(uintptr_t start, size_t size);

/* Asks for huge pages wherever whole ones fit. */
void os_prefer_huge_pages(uintptr_t start, size_t size);

/* For a process that is about to lose mmap: maps what is not yet mapped of a range, so that the two
 * above go on working inside it. At most four times in all. */
bool os_map_ahead(uintptr_t start, size_t size);
void os_map_private_ahead(size_t size);

void os_unmap(void *start, size_t size);

#endif
