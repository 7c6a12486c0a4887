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

#include "os/memory.h"
#include "world/thread.h"

#include <ucontext.h>

struct parking {
    uintptr_t stack_pointer; /* with the registers pushed above it, or else: */
    const ucontext_t *frame; /* the code that a signal interrupted */
};

/* The kernel zeroes this page in every child, however it was forked. */
struct safepoint {
    _Alignas(OS_PAGE_SIZE) _Atomic uint32_t stops; /* odd while the world is stopped */
    _Atomic uint32_t arrivals;
    bool adopted; /* false in a child that was forked behind bilge's back */
};

extern struct safepoint safepoint __attribute__((visibility("hidden")));

/* Before any stop. False if the kernel cannot wipe a page on fork. */
bool safepoint_start(void);

/* Runs `work` parked. With a NULL parking, the roots are the caller's own. `work` must move no
 * pointer and allocate nothing, unless it is itself the collector. */
long safepoint_run_parked(const struct parking *parking, long (*work)(void *), void *argument);

/* The same for a function of libc. Arguments that it does not take must be zero. */
long safepoint_call_parked(long a, long b, long c, long d, long e, long f, void *function);

/* Waits, parked, while the word holds `value`; false once os_now() passes the deadline. */
bool safepoint_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline);

/* Runs one of the program's signal handlers, which may move pointers. */
void safepoint_run_handler(void (*handler)(int, siginfo_t *, void *), int number, siginfo_t *info,
                           void *frame);

/* How many it has run on this thread. */
uint32_t safepoint_handlers_run(void);

#endif
