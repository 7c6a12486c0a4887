/* From an address to its block. Context: anywhere; the answer lasts only while the world is stopped
 * or the caller owns the block. */
#ifndef BILGE_HEAP_BLOCK_H
#define BILGE_HEAP_BLOCK_H

#include "heap/chunks.h"

enum {
    TAG_SIZE = sizeof(block_tag),
    GRANULE = 16,
    /* As in glibc, so that a program that overruns a tiny block is no worse off. */
    SMALLEST_SLOT = 32,
    LARGEST_SLOT = 14336,
    LARGEST_SMALL_REQUEST = LARGEST_SLOT - TAG_SIZE,
};

/* jemalloc's size classes, by granules needed. */
struct size_class {
    uint32_t size;
    uint32_t reciprocal; /* of the size, times 2^32, rounded up */
};

extern struct size_class size_classes[LARGEST_SLOT / GRANULE + 1]
    __attribute__((visibility("hidden")));

void size_classes_start(void);

static inline struct size_class size_class_for(size_t requested)
{
    return size_classes[(requested + TAG_SIZE + GRANULE - 1) / GRANULE];
}

/* A place for a block, in use or not. The program may use all but the last TAG_SIZE bytes. */
struct block {
    uintptr_t start;
    size_t size;
    _Atomic block_tag *tag;
};

static inline size_t block_usable(struct block block)
{
    return block.size - TAG_SIZE;
}

static inline block_tag block_read_tag(struct block block)
{
    return atomic_load_explicit(block.tag, memory_order_acquire);
}

static inline void block_write_tag(struct block block, block_tag tag)
{
    atomic_store_explicit(block.tag, tag, memory_order_release);
}

static inline bool block_is_large(struct block block)
{
    return (uintptr_t)block.tag < OS_HEAP_START;
}

/* For a block that is about to be read whole. The processor finds the rest of a long one itself. */
static inline void block_prefetch(struct block block)
{
    enum { LINE = 64, MOST = 8 * LINE };
    __builtin_prefetch((const void *)block.start);
    __builtin_prefetch((const void *)block.tag);
    for (size_t at = LINE; at < block.size && at < MOST; at += LINE)
        __builtin_prefetch((const void *)(block.start + at));
}

/* `tag` is the block's, and intact. */
static inline size_t block_requested(struct block block, block_tag tag)
{
    return block_is_large(block) ? ((const struct large_record *)block.tag)->requested
                                 : block_usable(block) - tag_slack(tag);
}

/* How many collections a block has survived, up to the last generation. */
static inline uint32_t block_generation(block_tag tag)
{
    uint32_t age = tag_age(tag, heap_space.collection);
    return age < RECORD_GENERATIONS ? age : RECORD_GENERATIONS - 1;
}

static inline struct block small_block(uintptr_t start, size_t size)
{
    return (struct block){ start, size, (_Atomic block_tag *)(start + size - TAG_SIZE) };
}

static inline size_t large_block_size(size_t requested)
{
    return align_up(requested + TAG_SIZE, GRANULE);
}

static inline struct block large_block(uintptr_t start)
{
    struct large_record *record = heap_large_record(start);
    return (struct block){ start, large_block_size(record->requested), &record->tag };
}

static inline bool page_is_small(page_entry entry)
{
    return (int32_t)entry > PAGE_DIRTY;
}

/* The entry of a page that begins inside a small block. */
static inline page_entry page_entry_within(struct block block, uintptr_t page)
{
    return (page_entry)(block.size << PAGE_SIZE_SHIFT | (page - block.start));
}

/* Whether a page with this small entry has a slot that starts at `address`. */
static inline bool page_has_slot_at(page_entry entry, uintptr_t address, uint32_t reciprocal)
{
    uint32_t position = (uint32_t)(address % OS_PAGE_SIZE) + (entry & PAGE_PHASE_MASK);
    return position * reciprocal < reciprocal;
}

/* Finds the place that holds `address`, which is in the heap. Reads only the tables. */
static inline bool block_find(uintptr_t address, struct block *block)
{
    page_entry entry = heap_page_get(address);
    uintptr_t page = align_down(address, OS_PAGE_SIZE);
    if (__builtin_expect(!page_is_small(entry), 0)) {
        if (!(entry & PAGE_LARGE))
            return false;
        *block = large_block(page - (entry & ~PAGE_LARGE) * OS_PAGE_SIZE);
        return address - block->start < block->size;
    }
    uint32_t size = entry >> PAGE_SIZE_SHIFT, phase = entry & PAGE_PHASE_MASK;
    uint64_t index = (address - page + phase) * size_classes[size / GRANULE].reciprocal >> 32;
    *block = small_block(page - phase + index * size, size);
    /* The tag can be trusted only if its own page is laid out to match. */
    uintptr_t tag_page = align_down((uintptr_t)block->tag, OS_PAGE_SIZE);
    return tag_page == page || heap_page_get(tag_page) == page_entry_within(*block, tag_page);
}

/* The same for any address, and only a block that is in use. Its tag may be damaged. */
bool block_find_in_use(uintptr_t address, struct block *block);

/* Moves an intact block from one state to another; false if it was not in the first. */
bool block_change_state(struct block block, enum block_state from, enum block_state to);

/* Calls `visit` for each place in the heap, in order of address, without touching it. Those whose
 * tags are away on disk are left out: none of them is in use. */
static inline __attribute__((always_inline)) void
heap_each_place(void (*visit)(struct block block, void *argument), void *argument)
{
    uintptr_t end = heap_space.start + heap_space.size;
    for (uintptr_t page = heap_space.start; page < end; page += OS_PAGE_SIZE) {
        if (__builtin_expect(chunk_is(chunk_of(page), CHUNK_ON_FILE | CHUNK_DROPPED), 0) &&
            (page = heap_skip_away(page)) >= end)
            return;
        page_entry entry = heap_page_get(page);
        if (entry == PAGE_LARGE)
            visit(large_block(page), argument);
        if (!page_is_small(entry))
            continue;
        size_t size = entry >> PAGE_SIZE_SHIFT;
        for (uintptr_t start = page - (entry & PAGE_PHASE_MASK);
             start + size <= page + OS_PAGE_SIZE; start += size)
            visit(small_block(start, size), argument);
    }
}

#endif
