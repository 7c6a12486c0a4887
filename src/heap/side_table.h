/* A side table: one more number for each block, kept beside the heap and paid for only where it is
 * used. Context: anywhere; each entry belongs to whoever owns its block. */
#ifndef BILGE_HEAP_SIDE_TABLE_H
#define BILGE_HEAP_SIDE_TABLE_H

#include "heap/block.h"

enum { SIDE_TABLE_LEAF_SPAN = 16 << 20 };

/* Static, and all zero at first. */
struct side_table {
    uint32_t *_Atomic leaves[(OS_WINDOW_END - OS_HEAP_START) / SIDE_TABLE_LEAF_SPAN];
};

/* The entry of the block at `start`, or NULL if none near it has been made. */
static inline uint32_t *side_table_find(const struct side_table *side_table, uintptr_t start)
{
    uintptr_t offset = start - heap_space.start;
    uint32_t *leaf = side_table->leaves[offset / SIDE_TABLE_LEAF_SPAN];
    return leaf ? leaf + offset % SIDE_TABLE_LEAF_SPAN / SMALLEST_SLOT : NULL;
}

/* The same, made if need be; NULL if memory has run out. A new entry is zero. */
static inline uint32_t *side_table_make(struct side_table *side_table, uintptr_t start)
{
    const size_t size = SIDE_TABLE_LEAF_SPAN / SMALLEST_SLOT * sizeof(uint32_t);
    uint32_t *_Atomic *place =
        &side_table->leaves[(start - heap_space.start) / SIDE_TABLE_LEAF_SPAN];
    uint32_t *none = NULL, *leaf = *place ? NULL : os_map_private(size);
    if (leaf && !atomic_compare_exchange_strong(place, &none, leaf))
        os_unmap(leaf, size);
    return side_table_find(side_table, start);
}

#endif
