#include "world/safepoint.h"

#include "os/cpu.h"
#include "os/futex.h"
#include "world/stop_signal.h"

#include <sys/mman.h>

struct safepoint safepoint;

_Thread_local volatile bool safepoint_call_was_cut;

void safepoint_await_end(uint32_t stop)
{
    safepoint.arrivals++;
    os_futex_wake(&safepoint.arrivals, 1);
    while (safepoint.stops == stop)
        os_futex_wait(&safepoint.stops, stop, OS_FOREVER);
}

static long unpark_here(void *self, uintptr_t stack_pointer)
{
    safepoint_unpark(self,
                     &(struct parking){ stack_pointer, .position = os_position_at(stack_pointer) });
    return 0;
}

void safepoint_leave(void)
{
    struct thread *self = current_thread;
    if (self && self->parked)
        os_call_with_registers_saved(unpark_here, self);
}

bool safepoint_start(void)
{
    os_unwinding_hook = safepoint_leave; /* cancellation handlers are about to run */
    return os_syscall(SYS_madvise, &safepoint, sizeof safepoint, MADV_WIPEONFORK) == 0;
}

struct errand {
    const struct parking *parking;
    long (*work)(void *);
    void *argument;
};

static long run_errand(void *argument, uintptr_t stack_pointer)
{
    const struct errand *errand = argument;
    struct thread *self = current_thread;
    struct parking here =
        errand->parking ? *errand->parking : (struct parking){ .stack_pointer = stack_pointer };
    here.position = here.frame ? os_position_of(here.frame) : os_position_at(stack_pointer);
    safepoint_park(self, &here);
    long result = errand->work(errand->argument);
    safepoint_unpark(self, &here);
    return result;
}

long safepoint_run_parked(const struct parking *parking, long (*work)(void *), void *argument)
{
    struct thread *self = current_thread;
    if (self && self->parked)
        return work(argument);
    struct thread *borrowed = self ? NULL : thread_borrow();
    if (!self && !borrowed)
        return work(argument);
    long result =
        os_call_with_registers_saved(run_errand, &(struct errand){ parking, work, argument });
    if (borrowed)
        thread_give_back(borrowed);
    return result;
}

struct wait {
    _Atomic uint32_t *word;
    uint64_t deadline;
    uint32_t value;
};

static long wait_for_change(void *argument)
{
    const struct wait *wait = argument;
    while (*wait->word == wait->value)
        if (!os_futex_wait(wait->word, wait->value, wait->deadline))
            return false;
    return true;
}

bool safepoint_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline)
{
    return safepoint_run_parked(NULL, wait_for_change, &(struct wait){ word, deadline, value });
}

/* A collector may have seen this thread parked just before the signal, so it always asks. The
 * signal's value is among its roots meanwhile. */
static __attribute__((noinline)) const struct parking *leave_for_handler(void)
{
    struct thread *self = thread_storage_shared ? NULL : current_thread;
    const struct parking *outer = self ? self->parked : NULL;
    if (self)
        os_call_with_registers_saved(unpark_here, self);
    /* The mask of sigsuspend or ppoll may be in force, and have been filled by memset. */
    if (outer)
        stop_signal_unblock();
    return outer;
}

void safepoint_run_handler(void (*handler)(int, siginfo_t *, void *), int number, siginfo_t *info,
                           void *frame)
{
    safepoint_call_was_cut = false;
    const struct parking *outer = leave_for_handler();
    if (!outer) {
        handler(number, info, frame); /* as a jump, so that its backtraces show nothing of bilge */
        return;
    }
    handler(number, info, frame);
    safepoint_park(current_thread, outer);
}
