/* A thread's side of stopping the world.
 *
 * A thread is parked while it moves no pointer: in a blocking call, or in the stop signal's
 * handler. It says so by publishing where its roots are, and it leaves only if no stop is in force.
 * Each side writes its own word before it reads the other's, so one of them always notices:
 *
 *   collector: stops = odd;  read thread->parked; if NULL, signal the thread and wait
 *   thread:    parked = NULL; read stops;         if odd, park again and wait
 *
 * So a thread in a blocking call is never signalled, and never sees EINTR.
 * Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_WORLD_SAFEPOINT_H
#define BILGE_WORLD_SAFEPOINT_H

#include "base/assert.h"
#include "os/cpu.h"
#include "os/memory.h"
#include "world/thread.h"

#include <ucontext.h>

struct parking {
    uintptr_t stack_pointer;     /* with the registers pushed above it, or else: */
    const ucontext_t *frame;     /* the code that a signal interrupted */
    const long *arguments;       /* the six of a parked call, or NULL */
    struct os_position position; /* filled in on parking; it may lie deeper than the roots */
};

/* The kernel zeroes this page in every child, however it was forked. */
struct safepoint {
    _Alignas(OS_PAGE_SIZE) _Atomic uint32_t stops; /* odd while the world is stopped */
    _Atomic uint32_t arrivals;
    _Atomic uint32_t activity_stage; /* belongs to activity.h */
};

extern struct safepoint safepoint __attribute__((visibility("hidden")));

/* Before any stop. False if the kernel cannot wipe a page on fork. */
bool safepoint_start(void);

/* Runs `work` parked. With a NULL parking, the roots are the caller's own. `work` must move no
 * pointer and allocate nothing, unless it is itself the collector. */
long safepoint_run_parked(const struct parking *parking, long (*work)(void *), void *argument);

void safepoint_await_end(uint32_t stop);

/* Waiting here lets a stop signal that is already on its way land before the blocking call. */
static inline void safepoint_park(struct thread *self, const struct parking *parking)
{
    ASSERT(self == current_thread && parking);
    self->parked = parking;
    uint32_t stop = safepoint.stops;
    if (__builtin_expect(stop & 1, 0))
        safepoint_await_end(stop);
}

static inline void safepoint_unpark(struct thread *self, const struct parking *parking)
{
    for (self->parked = NULL; __builtin_expect(safepoint.stops & 1, 0); self->parked = NULL)
        safepoint_park(self, parking);
}

typedef long safepoint_function(long, long, long, long, long, long);

/* The same for a function of libc, if `may_park`. Arguments that it does not take must be zero.
 * Inlined, so that a debugger shows no frame but the interposer's. */
static inline __attribute__((always_inline, artificial)) long
safepoint_call_parked(bool may_park, safepoint_function *function, long a, long b, long c, long d,
                      long e, long f)
{
    struct thread *self = current_thread ? current_thread : thread_self();
    if (!may_park || !self || thread_storage_shared || self->parked)
        return function(a, b, c, d, e, f);
    /* The interposer's frame is no root, since its gaps keep what dead frames held. */
    struct {
        struct parking here;
        uintptr_t registers[2];
        long arguments[6];
    } frame = { .arguments = { a, b, c, d, e, f } };
    frame.here.arguments = frame.arguments;
    frame.here.position = os_position_here(&frame.registers);
    frame.here.stack_pointer = OS_PUSHED_REGISTERS();
    safepoint_park(self, &frame.here);
    OS_WATCH_UNWINDING();
    long result = function(a, b, c, d, e, f);
    safepoint_unpark(self, &frame.here);
    return result;
}

/* Waits, parked, while the word holds `value`; false once os_now() passes the deadline. */
bool safepoint_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline);

/* Unparks a thread that a signal has found parked. */
void safepoint_leave(void);

/* Runs one of the program's signal handlers, which may move pointers. */
void safepoint_run_handler(void (*handler)(int, siginfo_t *, void *), int number, siginfo_t *info,
                           void *frame);

/* Set when an inspector's signal lands in a parked call, and cleared by the program's handlers. */
extern _Thread_local volatile bool safepoint_call_was_cut __attribute__((visibility("hidden")));

#endif
