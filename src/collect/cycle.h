/* One collection or check, from the stop to the sweep. Each call takes the turn for itself.
 * Context: the background thread, or a thread of the program. */
#ifndef BILGE_COLLECT_CYCLE_H
#define BILGE_COLLECT_CYCLE_H

#include "record/format.h"
#include "world/safepoint.h"

struct cycle_outcome {
    bool finished;
    bool found_steady_loss; /* some site keeps losing */
    size_t live_bytes, newly_lost_bytes;
    struct record_amount reclaimed;
};

/* Not in a signal handler, since it frees. */
struct cycle_outcome cycle_collect(enum record_trigger trigger);

struct census;
struct roots;
struct study;

struct ending {
    enum record_ending kind; /* RECORD_RUNNING if the process goes on */
    uint32_t status;
    const struct parking *parking; /* the caller's roots; NULL for its whole stack */
    /* If set, ends the process before any other thread has run again. */
    void (*at_once)(const struct ending *ending);
    /* If set, looks further into the frozen heap. Its result lies in `arena`, and is published. */
    const struct study *(*study)(const struct ending *ending, struct roots *roots,
                                 struct census *census, struct arena *arena);
};

/* Checks the process and delivers its record. After a last one nothing more is collected. */
void cycle_report(const struct ending *ending);

/* From now on nothing is collected or checked. `cause` is static, and says what to do. */
void cycle_stand_down(const char *cause);
bool cycle_has_stood_down(void);

/* In a forked child: forgets all of the parent's findings. */
void cycle_after_fork(void);

#endif
