/* Applies a collection's result to the live heap, while the program runs.
 * Context: the holder of the collector lock; sweep_return after releasing it. */
#ifndef BILGE_RECLAIM_SWEEP_H
#define BILGE_RECLAIM_SWEEP_H

#include "reclaim/probation.h"

/* Whether every doomed block is still as the snapshot saw it. If one is not, the program hides
 * pointers and may reach the rest through it: its site is marked, and none is doomed any longer. */
bool sweep_confirm(struct probation *probation);

/* Marks the doomed blocks as free, and adds them to `swept`, which must have room. Returns their
 * requested sizes. */
struct record_amount sweep_claim(struct probation *probation, struct words *swept);

/* Hands them to jemalloc, whose locks a thread that waits for the collector lock may hold. */
void sweep_return(const struct words *swept);

#endif
