/* What the process holds, in memory and on disk, beside what it may have.
 * Context: a worker with descriptors of its own, inside arena_try. */
#ifndef BILGE_SPILL_FOOTPRINT_H
#define BILGE_SPILL_FOOTPRINT_H

#include "spill/drop.h"

struct footprint {
    size_t files, lost, cold;   /* on disk; bytes, but for the first */
    size_t limit, headroom;     /* of the process */
    size_t heap_limit, in_heap; /* resident */
};

/* Whether a chunk may ever have gone on file, in this process or before it was forked. */
extern _Atomic bool footprint_has_files;

/* Fills in all of it. `max_heap` is zero for none. */
void footprint_measure(struct footprint *footprint, size_t max_heap, struct arena *scratch);

/* Fills in what is on disk. It is never abandoned. */
void footprint_count_files(struct footprint *footprint);

static inline bool footprint_is_under_pressure(const struct footprint *footprint)
{
    return footprint->in_heap > footprint->heap_limit;
}

/* How much must be dropped, since a native run would have been killed by now. `is_behind` says that
 * spilling cannot keep up. */
struct drop footprint_find_excess(const struct footprint *footprint, bool is_behind,
                                  struct arena *scratch);

#endif
