/* One collection or check, from the stop to the sweep. Each call takes the turn for itself.
 * Context: the background thread, or a thread of the program. */
#ifndef BILGE_COLLECT_CYCLE_H
#define BILGE_COLLECT_CYCLE_H

#include "record/format.h"
#include "world/safepoint.h"

struct order {
    enum record_trigger trigger;
    const struct parking *parking; /* the caller's roots; NULL for its whole stack */
    bool follows_up;  /* it is one with the collection before, in counts and in generations */
    bool is_programs; /* it has asked, so from now on a site need not keep losing */
    bool leaves_heap; /* it frees nothing, so it may be given in a signal handler */
    /* Stack below the stack pointers is no root even though nobody asked, but the verdict is
     * applied only if it finds a great loss, which one stale pointer there would hide. */
    bool seeks_great_loss;
};

struct cycle_outcome {
    bool finished;
    bool found_great_loss;
    bool found_steady_loss; /* some site keeps losing */
    size_t live_bytes, lost_bytes, newly_lost_bytes;
    struct record_amount reclaimed;
    size_t released_bytes; /* of zombies */
    size_t weak_cleared, finalizers_queued, streams_on_probation;
};

struct cycle_outcome cycle_collect(struct order order);

struct arena;
struct census;
struct delivery;
struct roots;
struct study;

struct ending {
    enum record_ending kind; /* RECORD_RUNNING if the process goes on */
    uint32_t status;
    const struct parking *parking; /* the caller's roots; NULL for its whole stack */
    bool replaces_last;            /* the process goes on, but this is its final record */
    void (*before_marking)(void);  /* may be NULL; called on the worker */
    /* If set, ends the process before any other thread has run again. */
    void (*at_once)(const struct ending *ending);
    /* If set, looks further into the frozen heap. Its result lies in `arena`, and is published. */
    const struct study *(*study)(const struct ending *ending, struct roots *roots,
                                 struct census *census, struct arena *arena);
    /* If set, takes the record in the reporter's place; it gets none if the check had to give way.
     */
    bool (*deliver)(const struct delivery *delivery);
};

/* Checks the process and delivers its record. After a last one nothing more is collected.
 * False if the final record had been delivered already. */
bool cycle_report(const struct ending *ending);

/* A look at the frozen heap that is neither a collection nor a report. */
struct inquiry {
    const struct parking *parking;
    /* Context: the world stopped or the snapshot. Its answer lies in `result`. */
    void *(*look)(struct inquiry *inquiry, struct roots *roots, struct arena *result);
    /* Context: a worker, inside arena_try. Not called if the heap could not be examined. */
    void (*take)(struct inquiry *inquiry, void *answer, struct arena *scratch);
    bool again; /* `take` sets it to have another look */
};

void cycle_inquire(struct inquiry *inquiry);

/* From now on nothing is collected or checked. `cause` is static, and says what to do. */
void cycle_stand_down(const char *cause);
bool cycle_has_stood_down(void);

/* In a forked child: forgets all of the parent's findings. */
void cycle_after_fork(void);

#endif
