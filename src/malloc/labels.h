/* The library's part in `bilge trace`: it numbers new blocks, and stops at those that are wanted.
 * Context: a thread of the program, inside an interposer. */
#ifndef BILGE_MALLOC_LABELS_H
#define BILGE_MALLOC_LABELS_H

#include "backtrace/walk.h"
#include "heap/heap.h"
#include "protocol/trace.h"

/* Larger requests go the slow way, and all do once blocks are numbered. */
extern size_t quick_size_limit __attribute__((visibility("hidden")));

void labels_start(void);

/* For a block that is about to be made. All zero if blocks are not numbered. */
struct labelling {
    block_label label;
    const struct call_frame *wanted_at; /* the interposer's frame, if the tracer wants this block */
};

struct labelling labels_next(uint64_t origin, const struct call_frame *frame);

/* At an address that no wanted block has had, and hardly any other, so that no stale pointer passes
 * for one of its holders. */
struct block labels_allocate_wanted(const struct heap_request *request, uint64_t origin);

/* Waits for the tracer, if the block is wanted. */
void labels_attach(struct block block, struct labelling labelling);

/* The same for a wanted mapping. */
void labels_announce(uintptr_t start, stack_id stack, struct labelling labelling);

#endif
