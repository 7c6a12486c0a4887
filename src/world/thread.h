/* bilge's record of each thread. A thread gets one as it starts, or else when it first needs it.
 * Records are reused and never unmapped, so any thread may read any. Context: anywhere. */
#ifndef BILGE_WORLD_THREAD_H
#define BILGE_WORLD_THREAD_H

#include "backtrace/backtrace.h"
#include "heap/lanes.h"
#include "heap/usage.h"
#include "world/signal_stack.h"

#include <signal.h>

struct delay_rings;
struct parking;

struct thread {
    struct backtrace_memo memo;
    struct usage_account usage;
    struct delay_rings *delayed; /* see malloc/delay.h; passes to the record's next thread */
    uint64_t state_bits;         /* of its new blocks */
    uint32_t ignore_depth;       /* while above zero, those are ignored */

    const struct parking *_Atomic parked; /* see safepoint.h */
    _Atomic uint32_t tid;                 /* zero while the record is spare */
    _Atomic bool splices;                 /* its parked call is splice */
    uintptr_t pointer;
    struct signal_stack signal_stack;
    struct sleep {
        struct os_interrupted_call call;
        uintptr_t sp, pc;
    } last_sleep; /* the collector's; see call_numbers_note_sleepers */
    struct last_stop {
        uint64_t state, run_time;
    } last_stop; /* the collector's; see world_has_stalled_thread */
    struct thread *next;
    struct lane_cursors cursors;
};

/* NULL until the thread has a record, and again while it ends. */
extern _Thread_local struct thread *current_thread __attribute__((visibility("hidden")));

static inline void thread_note_splice(bool splices)
{
    if (current_thread)
        current_thread->splices = splices;
}

/* Above zero while another task, such as a vfork child, runs on this thread's storage. */
extern _Thread_local _Atomic uint32_t thread_storage_shared __attribute__((visibility("hidden")));

/* The state of new blocks that are not ignored. Threads that start afterwards take it up. */
extern enum block_state thread_usual_state __attribute__((visibility("hidden")));

/* Blocks made so far, with those that threads have not yet settled. */
uint64_t threads_count_allocations(void);

/* Before any other call. */
void threads_start(void);

/* The caller's record, made if need be. NULL if the thread is ending or memory has run out. */
struct thread *thread_self(void);

/* For a thread that has none: lends it a record, or gives NULL. */
struct thread *thread_borrow(void);
void thread_give_back(struct thread *self);

/* For a task with storage of its own: it never gets a record, so it never parks. */
void thread_disown(void);

struct thread *threads_first(void);

/* The sigaltstack call; `real` makes it for a thread that has no signal stack of bilge's. */
int thread_signal_stack(int (*real)(const stack_t *, stack_t *), const stack_t *stack,
                        stack_t *old);

/* Whether a forked child has the stacks of its parent's other threads. The child may still use what
 * lies on them. */
bool threads_were_left_behind(void);

#endif
