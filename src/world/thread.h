/* bilge's record of each thread. A thread gets one when it first needs it, whoever started it.
 * Records are reused and never unmapped, so any thread may read any. Context: anywhere. */
#ifndef BILGE_WORLD_THREAD_H
#define BILGE_WORLD_THREAD_H

#include "backtrace/backtrace.h"
#include "base/range.h"
#include "heap/tag.h"
#include "heap/usage.h"

#include <signal.h>

struct parking;

struct thread {
    struct backtrace_memo memo;
    struct usage_account usage;
    uint64_t state_bits;   /* of its new blocks */
    uint32_t ignore_depth; /* while above zero, those are ignored */

    const struct parking *_Atomic parked; /* see safepoint.h */
    _Atomic uint32_t tid;                 /* zero while the record is spare */
    uintptr_t pointer;
    struct range signal_stack;
    stack_t replaced_signal_stack; /* the program's, if it was too small for a stop */
    bool switches_stacks;
    bool has_inner_stack; /* so what lies below its stack pointer may be in use */
    void *spare_signal_stack;
    struct last_stop {
        uint64_t state, run_time;
    } last_stop; /* the collector's; see world_has_stalled_thread */
    struct thread *next;
};

/* NULL until the thread has a record, and again while it ends. */
extern _Thread_local struct thread *current_thread __attribute__((visibility("hidden")));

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

typedef void *thread_routine(void *);

/* What to start a thread with. One with a small stack needs its record before the first stop. */
thread_routine *thread_routine_for(thread_routine *routine, size_t stack_size);

/* Comes before a switch to a context with this stack, which may be small, or a local array. */
void thread_note_switch(const stack_t *stack);

/* For the stop's handler: runs `work`, which lets the program's handlers in, off any small signal
 * stack that it is on. Most of them have never had to fit there. */
void thread_run_with_room(const ucontext_t *frame, void (*work)(void *), void *argument);

/* The sigaltstack call, which hides the signal stack that bilge gives a thread with no room for a
 * stop. */
int thread_signal_stack(int (*real)(const stack_t *, stack_t *), const stack_t *stack,
                        stack_t *old);

/* Whether the stacks of such threads remain. The child may still use what lies on them. */
bool threads_were_left_behind(void);

#endif
