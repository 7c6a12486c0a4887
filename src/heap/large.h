/* Blocks that have pages to themselves, and a tag in the table of large records. For heap.c.
 * Context: as in heap.h. */
#ifndef BILGE_HEAP_LARGE_H
#define BILGE_HEAP_LARGE_H

#include "heap/heap.h"

struct block large_allocate(const struct heap_request *request, int flags, unsigned lane,
                            uint64_t origin);
bool large_resize(struct block *block, size_t requested, uint64_t origin);
void large_return(struct block block);

#endif
