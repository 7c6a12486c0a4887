/* A copy-on-write image of the stopped process, in a hidden child. The child works on one arena and
 * sends it back whole; it lands at the same address, so the pointers in it stay good.
 * Context: a worker with descriptors of its own. */
#ifndef BILGE_WORLD_SNAPSHOT_H
#define BILGE_WORLD_SNAPSHOT_H

#include "base/range.h"

struct snapshot {
    long pid;
    int pipe;
};

/* With the world stopped. `work` runs in the child, inside arena_try, and leaves its result in
 * `result`, which the caller must not touch until snapshot_finish. False if there is no child.
 * It has unmapped `unwanted` by then, since a mapping keeps its file open and locked. */
bool snapshot_start(struct snapshot *snapshot, const struct ranges *unwanted, void (*work)(void *),
                    void *argument, struct arena *result);

/* Makes every later snapshot_start fail. Context: anywhere. */
void snapshot_forbid(void);

/* Waits for the result, and asks `give_up` now and then. The child is gone afterwards.
 * False if it was given up, was killed or ran out of memory. */
bool snapshot_finish(struct snapshot *snapshot, struct arena *result, bool (*give_up)(void *),
                     void *argument);

#endif
