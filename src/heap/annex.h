/* One more number for each block, kept beside the heap and paid for only where it is used.
 * Context: anywhere; each entry belongs to whoever owns its block. */
#ifndef BILGE_HEAP_ANNEX_H
#define BILGE_HEAP_ANNEX_H

#include "heap/block.h"

enum { ANNEX_LEAF_SPAN = 16 << 20 };

/* Static, and all zero at first. */
struct annex {
    uint32_t *_Atomic leaves[(OS_WINDOW_END - OS_HEAP_START) / ANNEX_LEAF_SPAN];
};

/* The entry of the block at `start`, or NULL if none near it has been made. */
static inline uint32_t *annex_find(const struct annex *annex, uintptr_t start)
{
    uintptr_t offset = start - heap_space.start;
    uint32_t *leaf = annex->leaves[offset / ANNEX_LEAF_SPAN];
    return leaf ? leaf + offset % ANNEX_LEAF_SPAN / SMALLEST_SLOT : NULL;
}

/* The same, made if need be; NULL if memory has run out. A new entry is zero. */
static inline uint32_t *annex_make(struct annex *annex, uintptr_t start)
{
    const size_t size = ANNEX_LEAF_SPAN / SMALLEST_SLOT * sizeof(uint32_t);
    uint32_t *_Atomic *place = &annex->leaves[(start - heap_space.start) / ANNEX_LEAF_SPAN];
    uint32_t *none = NULL, *leaf = *place ? NULL : os_map_private(size);
    if (leaf && !atomic_compare_exchange_strong(place, &none, leaf))
        os_unmap(leaf, size);
    return annex_find(annex, start);
}

#endif
