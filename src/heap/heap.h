/* Making and ending blocks. A stop can land anywhere, so a block is zeroed before its tag says that
 * it is in use, and its tag says that it is free before jemalloc has it back.
 * Context: a thread of the program; heap_return also on the background thread. */
#ifndef BILGE_HEAP_HEAP_H
#define BILGE_HEAP_HEAP_H

#include "base/assert.h"
#include "heap/block.h"
#include "heap/jemalloc.h"
#include "heap/lanes.h"

#include <string.h>

/* Everything in a new block's tag but its slack and check. */
static inline uint64_t heap_origin(uint64_t state_bits, stack_id stack)
{
    uint32_t collection = atomic_load_explicit(&heap_space.collection, memory_order_relaxed);
    return state_bits | (uint64_t)stack << TAG_STACK_SHIFT | tag_birth_bits(collection);
}

/* Before any other call. */
void heap_start(void);

/* Brings the entries of a new small block's pages up to date. */
void heap_lay_out_pages(struct block block);

static inline void heap_zero_slot(char *slot, size_t size)
{
    memset(slot, 0, 32);
    memset(slot + size - 32, 0, 32);
    if (size <= 64)
        return;
    if (size <= 128) {
        memset(slot + 32, 0, 32);
        memset(slot + size - 64, 0, 32);
    } else {
        memset(slot + 32, 0, size - 64);
    }
}

static inline void heap_tag_small(struct block block, size_t requested, uint64_t origin)
{
    block_write_tag(block, tag_seal(origin | (block_usable(block) - requested) << TAG_SLACK_SHIFT));
}

/* Turns a slot from jemalloc into a block. */
static inline void heap_adopt_slot(void *slot, struct size_class class, size_t requested,
                                   uint64_t origin)
{
    struct block block = small_block((uintptr_t)slot, class.size);
    page_entry entry = heap_page_get(block.start);
    if (__builtin_expect(entry >> PAGE_SIZE_SHIFT != class.size ||
                             !page_has_slot_at(entry, block.start, class.reciprocal) ||
                             block.start % OS_PAGE_SIZE + class.size > OS_PAGE_SIZE,
                         0))
        heap_lay_out_pages(block);
    ASSERT(heap_holds(block.start) && requested <= block_usable(block));
    heap_zero_slot(slot, class.size);
    heap_tag_small(block, requested, origin);
}

struct heap_request {
    size_t size;
    size_t alignment;             /* a power of two, or 0 for the usual */
    bool zeroed;                  /* otherwise it only holds nothing of the program's from before */
    size_t overwritten;           /* leading bytes that the caller fills at once */
    struct lane_cursors *cursors; /* the caller's, if a stack that has a lane is to use it */
};

/* `start` is 0 on failure. */
struct block heap_allocate(const struct heap_request *request, uint64_t origin);

/* The size that a request would occupy, or 0 if it is too large. */
size_t heap_size_for(const struct heap_request *request);

/* Gives a block another size where it is; false if it would have to move. */
bool heap_resize(struct block *block, size_t requested, uint64_t origin);

/* Copies the start of a block that is about to be freed, without holding a large one twice. */
void heap_move_contents(void *to, struct block from, size_t size);

/* Whether this is the start of a small block in that state. */
static inline bool heap_find_small(const void *pointer, enum block_state state, struct block *block)
{
    uintptr_t start = (uintptr_t)pointer;
    if (!heap_holds(start))
        return false;
    page_entry entry = heap_page_get(start);
    size_t size = entry >> PAGE_SIZE_SHIFT;
    *block = small_block(start, size);
    return page_is_small(entry) &&
           page_has_slot_at(entry, start, size_classes[size / GRANULE].reciprocal) &&
           tag_has_state(block_read_tag(*block), state);
}

/* One in the plain state needs nothing special. */
static inline bool heap_find_plain_small(const void *pointer, struct block *block)
{
    return heap_find_small(pointer, BLOCK_LIVE, block);
}

static inline void heap_return_small(struct block block)
{
    if (lanes_hold(block.start))
        lanes_return(block.start);
    else
        jemalloc_sdallocx((void *)block.start, block.size, 0);
}

static inline void heap_tag_plain_small_as_freed(struct block block)
{
    block_write_tag(block,
                    tag_seal(tag_unseal(block_read_tag(block)) | tag_state_bits(BLOCK_FREED)));
}

static inline void heap_free_plain_small(struct block block)
{
    heap_tag_plain_small_as_freed(block);
    heap_return_small(block);
}

/* Gives back a block whose tag already says that it is free. */
void heap_return(struct block block);

/* Gives the calling thread's cached slots back, and all free pages too if `purge` is set. */
void heap_flush(bool purge);

/* For pthread_atfork. `locked` says whether heap_before_fork was called. */
void heap_before_fork(void);
void heap_after_fork_in_parent(void);
void heap_after_fork_in_child(bool locked);

#endif
