/* The step that a collection, a check and a heap query share: stop the world, capture the roots,
 * and analyse the frozen heap. Three parties take part:
 *
 *   the driver    stops the world, and waits for the worker
 *   the worker    captures what a snapshot would miss, forks it, lets the world go, and concludes
 *   the snapshot  finds the roots, and analyses
 *
 * Without a snapshot the worker does its part too, with the world still stopped.
 * Context: the driver, which is one of bilge's tasks or a thread of the program. */
#ifndef BILGE_COLLECT_EXAMINATION_H
#define BILGE_COLLECT_EXAMINATION_H

#include "roots/roots.h"

struct examination;

/* What an operation does at each point. `before_resume` and `begin` may be NULL. */
struct examination_steps {
    /* On the worker, before any snapshot; it may set `in_place`. A failure ends this attempt. */
    enum failure_cause (*prepare)(struct examination *examination);
    /* In the snapshot or on the worker, inside arena_try. All that it returns lies in `result`. */
    void *(*analyse)(struct examination *examination);
    /* On the worker, just before the world runs again. */
    void (*before_resume)(struct examination *examination);
    /* On the worker afterwards, inside arena_try. `found` is what `analyse` returned. */
    void (*conclude)(struct examination *examination, void *found);
    /* On the worker first of all, inside arena_try, while it has the program's descriptors. */
    void (*begin)(struct examination *examination);
};

/* It is the first member of each operation's own state. */
struct examination {
    const struct examination_steps *steps;
    struct arena *result; /* a snapshot sends it back whole; the operation releases it */
    bool in_place;        /* no snapshot is to be tried */
    bool scans_dead_stack;
    bool ages_blocks;
    bool counts_pauses;
    bool keeps_standard_error; /* for `conclude` to report to */
    bool keeps_world_stopped;
    bool gives_way; /* to an urgent wait for the collector lock, for good */
    bool insists;   /* it is tried again whatever the failure */

    struct arena scratch;
    struct world world;
    struct roots roots;
    bool in_snapshot;
    bool read_heap; /* in this very process */
    struct examination_head *head;
    enum failure_cause failure;
};

/* Runs `operation` parked and with the collector lock, unless the process has ended. `parking`
 * gives the caller's roots; NULL stands for its whole stack. */
void examination_drive(long (*operation)(void *), void *argument, const struct parking *parking,
                       bool urgent);

/* For an operation: makes up to a few attempts. Returns what `analyse` did, or NULL with `failure`
 * set. */
void *examine(struct examination *examination);

/* Runs `conclude` alone, with nothing found. */
void examination_conclude_failure(struct examination *examination);

/* Whether the caller is the program's only thread, which waits for the answer anyway. */
bool examination_has_nobody_to_let_go(const struct examination *examination);

#endif
