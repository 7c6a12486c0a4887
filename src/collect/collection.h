/* One collection: examine the heap, judge what is lost, then sweep while the program runs.
 * Context: one of bilge's tasks, or a thread of the program. */
#ifndef BILGE_COLLECT_COLLECTION_H
#define BILGE_COLLECT_COLLECTION_H

#include "record/format.h"
#include "world/activity.h"

struct collection_request {
    enum record_trigger trigger;
    const struct parking *parking; /* the caller's roots; NULL for its whole stack */
    bool follows_up;  /* it is one with the collection before, in counts and in generations */
    bool is_programs; /* it has asked, so from now on a site need not keep losing */
    bool leaves_heap; /* it frees nothing, so it may be given in a signal handler */
    /* Stack below the stack pointers is no root even though nobody asked, but the result is
     * applied only if it finds a great loss, which one stale pointer there would hide. */
    bool seeks_great_loss;
};

struct collection_outcome {
    bool finished;
    bool found_great_loss;
    bool found_steady_loss; /* some site keeps losing */
    size_t live_bytes, lost_bytes, newly_lost_bytes;
    struct record_amount reclaimed; /* swept, or written off */
    size_t released_bytes;          /* of zombies */
    size_t weak_cleared, finalizers_queued, streams_on_probation;
};

struct collection_outcome collect(struct collection_request request);

#endif
