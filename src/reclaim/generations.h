/* A tag counts collections in a few bits, which wrap. So that an old block never looks young, each
 * collection moves the births of the oldest blocks forward, in one slice of the heap.
 * Context: a worker, with the world stopped. */
#ifndef BILGE_RECLAIM_GENERATIONS_H
#define BILGE_RECLAIM_GENERATIONS_H

#include "leak/census.h"

/* Calls `retagged` with each block as it was, and its new tag. */
void generations_refresh(const struct mappings *mappings,
                         void (*retagged)(struct found_block found, block_tag tag));

#endif
