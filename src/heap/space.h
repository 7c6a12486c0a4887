/* The heap's range of addresses, and the two tables that say what lies where in it. The range is
 * mapped as it grows upward, and only a chunk that is dropped is ever unmapped (chunks.h).
 * Context: reading, anywhere. */
#ifndef BILGE_HEAP_SPACE_H
#define BILGE_HEAP_SPACE_H

#include "base/lock.h"
#include "heap/tag.h"
#include "os/memory.h"

#include <stdatomic.h>

/* Byte 5 of every heap address. Text and small numbers rarely hold it. */
enum { HEAP_SIGNATURE = OS_HEAP_START >> 40 };

struct heap_space {
    uintptr_t start;
    _Atomic size_t size;
    _Atomic uint32_t collection; /* how many have begun */
};

extern struct heap_space heap_space __attribute__((visibility("hidden")));

/* One for each page:
 *   PAGE_CLEAN                  holds nothing of the program's
 *   PAGE_DIRTY                  holds no block, but maybe what one left behind
 *   size << 16 | phase          small blocks of that size; the page starts `phase` bytes into one
 *   PAGE_LARGE | distance       part of a large block that starts that many pages before
 * A small entry outlives its slab. That is harmless because of one invariant: wherever a page's
 * entry puts a tag, the page holds a true one. */
typedef uint32_t page_entry;

enum { PAGE_CLEAN = 0, PAGE_DIRTY = 1, PAGE_SIZE_SHIFT = 16, PAGE_PHASE_MASK = 0xffff };
#define PAGE_LARGE ((page_entry)1 << 31)

/* Large blocks are at least this far apart. */
enum { LARGE_SPACING = 16384 };

struct large_record {
    _Atomic block_tag tag;
    _Atomic size_t requested;
};

#define HEAP_PAGE_TABLE OS_HEAP_TABLES_START
#define HEAP_LARGE_TABLE (OS_HEAP_TABLES_START + ((uintptr_t)1 << 32))

static inline bool heap_holds(uintptr_t address)
{
    return address - heap_space.start <
           atomic_load_explicit(&heap_space.size, memory_order_acquire);
}

static inline _Atomic page_entry *heap_page(uintptr_t address)
{
    return (_Atomic page_entry *)HEAP_PAGE_TABLE + (address - heap_space.start) / OS_PAGE_SIZE;
}

static inline page_entry heap_page_get(uintptr_t address)
{
    return atomic_load_explicit(heap_page(address), memory_order_acquire);
}

static inline void heap_page_set(uintptr_t address, page_entry entry)
{
    atomic_store_explicit(heap_page(address), entry, memory_order_release);
}

static inline struct large_record *heap_large_record(uintptr_t start)
{
    return (struct large_record *)HEAP_LARGE_TABLE + (start - heap_space.start) / LARGE_SPACING;
}

/* Set while this thread asks for a large block, of which the program may touch little. Otherwise
 * new memory is for small blocks, which are written whole, and gets huge pages. */
extern _Thread_local bool heap_space_may_be_sparse __attribute__((visibility("hidden")));

/* For jemalloc: more memory, aligned to a huge page, or NULL; and giving pages back, which is true
 * if they then read as zeros. */
void *heap_space_extend(size_t size);
bool heap_space_purge(void *start, size_t size);

/* For the lanes: more memory, a multiple of `alignment` from the start of the heap; or 0. */
uintptr_t heap_space_extend_aligned(size_t size, size_t alignment);

/* It comes after all of jemalloc's. */
extern struct lock heap_growth_lock __attribute__((visibility("hidden")));

#endif
