/* Pages of their own for the sites that lose memory. Each site has a lane, and each lane has spans
 * of each size class. A freed slot is used again, so a page fills with the blocks that are never
 * freed, and can then leave memory whole. Unlike jemalloc, the lanes keep nothing about a chunk
 * that has been dropped.
 *
 * A free slot is one bit, which belongs to whoever takes it out of its span's bitmap: a thread that
 * allocates, or the spiller. No lock is needed, so a stop or a fork can land anywhere.
 * Context: anywhere; each set of cursors by its own thread. */
#ifndef BILGE_HEAP_LANES_H
#define BILGE_HEAP_LANES_H

#include "heap/chunks.h"

enum {
    LANE_NONE,
    LANE_KEPT, /* for the sites that are never dropped; it shares no chunk with the others */
    LANE_FIRST,
    LANES = 64,
    LANE_CURSORS = 128,
    LANE_LEAF_STACKS = 4096,
};

/* Slots that a thread has taken and not yet used. All zero is empty. */
struct lane_cursors {
    struct lane_cursor {
        uint64_t slots;
        uint32_t word; /* of the bitmaps, counted from the start of the heap */
        uint32_t key;
    } by_key[LANE_CURSORS];
};

extern _Atomic uint8_t *_Atomic lanes_by_stack[(1 << STACK_ID_BITS) / LANE_LEAF_STACKS]
    __attribute__((visibility("hidden")));

static inline unsigned lane_of(stack_id stack)
{
    _Atomic uint8_t *leaf = lanes_by_stack[stack / LANE_LEAF_STACKS];
    return __builtin_expect(leaf != NULL, 0) ? leaf[stack % LANE_LEAF_STACKS] : LANE_NONE;
}

/* Context: the holder of the collector lock. */
void lane_assign(stack_id stack, unsigned lane);

static inline bool lanes_hold(uintptr_t address)
{
    return __builtin_expect(chunk_is(chunk_of(address), CHUNK_IN_LANES), 0);
}

/* A slot of exactly `size`, which is one of jemalloc's classes, or NULL. It is aligned as jemalloc
 * would align it, up to a page. */
void *lanes_take(struct lane_cursors *cursors, unsigned lane, size_t size);
void lanes_return(uintptr_t slot);

/* The slot that holds an address of a chunk of the lanes. Where no slot can ever be, it is empty,
 * and lies at the end of that stretch. Context: only for a chunk that is whole. */
struct range lanes_slot_at(uintptr_t address);

/* Whether all of a chunk of the lanes has been given to spans. */
bool lanes_chunk_is_whole(size_t index);

/* Free slots of one chunk, kept from the program for the time being. */
struct held_slots {
    size_t chunk;
    uint64_t slots[CHUNK_UNITS][UNIT_WORDS];
};

void lanes_take_free_slots(struct held_slots *hold, size_t index);
bool lanes_is_held(const struct held_slots *hold, uintptr_t slot);

/* Gives the held slots back, but for those that overlap `kept`, which may be NULL. */
void lanes_release_held(struct held_slots *hold, const struct page_set *kept);

/* Gives the pages of wholly free spans back to the system. */
void lanes_trim(void);

/* Whether no list leads to a span of this chunk. */
bool lanes_has_forgotten(size_t index);

/* Addresses are reused in a circle, so the oldest chunks come from this one on. */
size_t lanes_oldest_chunk(void);

#endif
