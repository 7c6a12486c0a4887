/* Follows one block from its birth to the end of its process.
 *
 * One holder is under watch at a time: a word of memory, or a frame. When that ends, the release is
 * taken for the loss, and the process is searched for another holder. Only one that is sure to be
 * in use, or a later use of the block, takes the loss back. */
#ifndef BILGE_TRACE_PURSUIT_H
#define BILGE_TRACE_PURSUIT_H

#include "trace/counter.h"
#include "trace/local.h"

enum pursuit_state {
    PURSUIT_IN_MEMORY,
    PURSUIT_IN_FRAME,
    PURSUIT_UNHELD,
    /* The rest are final. */
    PURSUIT_LOST,
    PURSUIT_UNSURE,
    PURSUIT_FREED,
    PURSUIT_STILL_HELD,
    PURSUIT_IN_CYCLE, /* `quarry.cycle` now has its blocks, for another run to follow as one */
};

struct pursuit {
    enum pursuit_state state;
    struct quarry quarry;
    struct stack *allocation;
    struct story story;
    struct release release; /* the latest, while nothing has taken it back */

    struct holder holder;
    const char *holder_name; /* or NULL */
    struct holder record;    /* a thread's, which matters only if it is read */
    struct release on_exit;  /* if the block was seen to be stored in that record */
    /* The top of the frame that has had libc overwrite the holder, or 0; and where. */
    uint64_t wiper, wiped_at, wipers_return;
    const struct task *newest;
    struct local local;
    struct counter counter;
    uint64_t optional_bytes; /* searched only for the sake of the story */
    bool has_skipped_search;
    bool is_newborn; /* so far it has only been returned, from one constructor to the next */
};

/* NULL if no thread is at the notice's frame. */
struct pursuit *pursuit_begin(struct subject *subject, const struct trace_notice *notice,
                              struct labels cycle, bool is_stream);

static inline bool pursuit_is_over(const struct pursuit *pursuit)
{
    return pursuit->state >= PURSUIT_LOST;
}

/* After each halt or step. `room` is how many watches other pursuits leave it. */
void pursuit_advance(struct pursuit *pursuit, size_t room);

/* The thread that must be stepped before the process may run, or NULL. */
struct task *pursuit_wanted_step(const struct pursuit *pursuit);

void pursuit_demand(const struct pursuit *pursuit, struct demands *demands);

/* For a process that is ending, or that will not be traced further. */
void pursuit_conclude(struct pursuit *pursuit);

void pursuit_give_up(struct pursuit *pursuit, const char *why);
void pursuit_free(struct pursuit *pursuit);

#endif
