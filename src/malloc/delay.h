/* Delayed reuse. A dangling pointer keeps whichever block comes to lie at its address from being
 * lost, so under the gate a freed block waits until many more of its size have been freed. Its tag
 * says that it is free all along. Each size has a ring of its own, so that busy sizes do not push
 * out quiet ones, and jemalloc gets back a slot of the very size that it would have.
 * Context: a thread of the program. */
#ifndef BILGE_MALLOC_DELAY_H
#define BILGE_MALLOC_DELAY_H

#include "heap/heap.h"
#include "world/thread.h"

struct delay_ring {
    uintptr_t *slots; /* the starts of waiting blocks, or zero */
    uint32_t next, length;
};

/* A thread record's, by the granules of a slot. A fork may copy it at any point. */
struct delay_rings {
    struct delay_ring by_size[LARGEST_SLOT / GRANULE + 1];
    uintptr_t *unused;
};

/* Clear until the options have been read, since libraries' constructors may run before bilge's. */
extern bool delay_is_off __attribute__((visibility("hidden")));

/* Takes a block whose tag says that it is free. `self` may be NULL. */
void delay_or_return(struct thread *self, struct block block);

static inline void delay_in_ring(struct delay_ring *ring, struct block block)
{
    uintptr_t *slot = &ring->slots[ring->next++], oldest = *slot;
    *slot = block.start;
    if (!oldest)
        return;
    /* The next malloc of this size will write it. */
    __builtin_prefetch((const void *)oldest);
    __builtin_prefetch((const void *)(oldest + block_usable(block)));
    heap_return_small(small_block(oldest, block.size));
}

static inline void delay_small(struct thread *self, struct block block)
{
    struct delay_ring *ring = self->delayed ? &self->delayed->by_size[block.size / GRANULE] : NULL;
    if (__builtin_expect(ring && ring->next < ring->length, 1))
        delay_in_ring(ring, block);
    else
        delay_or_return(self, block);
}

/* For when memory has run out: returns the large blocks that wait, and this thread's small ones.
 * False if there were none. */
bool delay_flush(struct thread *self);

#endif
