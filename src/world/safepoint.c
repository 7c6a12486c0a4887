#include "world/safepoint.h"

#include "os/cpu.h"
#include "os/futex.h"

#include <sys/mman.h>

struct safepoint safepoint;

static _Thread_local volatile uint32_t handlers_run;

static __attribute__((noinline)) void await_end_of_stop(uint32_t stop)
{
    safepoint.arrivals++;
    os_futex_wake(&safepoint.arrivals, 1);
    while (safepoint.stops == stop)
        os_futex_wait(&safepoint.stops, stop, OS_FOREVER);
}

/* Waiting here lets a stop signal that is already on its way land before the blocking call. */
static inline void park(struct thread *self, const struct parking *parking)
{
    self->parked = parking;
    uint32_t stop = safepoint.stops;
    if (stop & 1)
        await_end_of_stop(stop);
}

static inline void unpark(struct thread *self, const struct parking *parking)
{
    for (self->parked = NULL; safepoint.stops & 1; self->parked = NULL)
        park(self, parking);
}

static long unpark_here(void *self, uintptr_t stack_pointer)
{
    unpark(self, &(struct parking){ .stack_pointer = stack_pointer });
    return 0;
}

/* Cancellation handlers are about to run. */
static void unpark_while_unwinding(void)
{
    struct thread *self = current_thread;
    if (self && self->parked)
        os_call_with_registers_saved(unpark_here, self);
}

bool safepoint_start(void)
{
    os_unwinding_hook = unpark_while_unwinding;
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
    struct parking here = { .stack_pointer = stack_pointer };
    const struct parking *parking = errand->parking ? errand->parking : &here;
    park(self, parking);
    long result = errand->work(errand->argument);
    unpark(self, parking);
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

typedef long libc_function(long, long, long, long, long, long);

/* It lies above the saved stack pointer, so the arguments are roots. */
struct call {
    long arguments[6];
    libc_function *function;
    struct thread *self;
};

static long make_call(void *argument, uintptr_t stack_pointer)
{
    const struct call *call = argument;
    const long *with = call->arguments;
    struct parking here = { .stack_pointer = stack_pointer };
    park(call->self, &here);
    long result = call->function(with[0], with[1], with[2], with[3], with[4], with[5]);
    unpark(call->self, &here);
    return result;
}

long safepoint_call_parked(long a, long b, long c, long d, long e, long f, void *function)
{
    struct call call = { { a, b, c, d, e, f }, function, current_thread };
    if (!call.self)
        call.self = thread_self();
    if (!call.self || thread_storage_shared || call.self->parked)
        return call.function(a, b, c, d, e, f);
    return os_call_with_registers_saved(make_call, &call);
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

/* A collector may have seen this thread parked just before the signal, so it always asks. */
static __attribute__((noinline)) const struct parking *leave_for_handler(const ucontext_t *frame)
{
    struct thread *self = current_thread;
    if (!self || thread_storage_shared)
        return NULL;
    const struct parking *outer = self->parked;
    unpark(self, &(struct parking){ .frame = frame });
    return outer;
}

void safepoint_run_handler(void (*handler)(int, siginfo_t *, void *), int number, siginfo_t *info,
                           void *frame)
{
    handlers_run++;
    const struct parking *outer = leave_for_handler(frame);
    if (!outer) {
        handler(number, info, frame);
        return;
    }
    handler(number, info, frame);
    park(current_thread, outer);
}

uint32_t safepoint_handlers_run(void)
{
    return handlers_run;
}
