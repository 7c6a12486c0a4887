#include "runtime/clones.h"

#include "os/memory.h"
#include "os/signals.h"
#include "runtime/ending.h"
#include "runtime/process.h"
#include "world/guests.h"
#include "world/thread.h"

#include <sched.h>

/* It lies at the top of the new stack. */
struct start {
    int (*routine)(void *);
    void *argument;
    struct guest *guest;
};

static int run_forked(void *argument)
{
    const struct start *start = argument;
    process_after_bare_fork(true);
    ending_exit_now(start->routine(start->argument));
}

static int run_guest(void *argument)
{
    const struct start *start = argument;
    guest_enter(start->guest);
    int status = start->routine(start->argument);
    guest_leave(start->guest);
    return status;
}

int clones_start(int (*real)(int (*)(void *), void *, int, void *, ...), struct clone_call call)
{
    if (!call.routine || !call.stack)
        return real(call.routine, call.stack, call.flags, call.argument);
    struct start *start = (struct start *)align_down((uintptr_t)call.stack, 16) - 2;
    *start = (struct start){ call.routine, call.argument, NULL };
    bool forked = !(call.flags & CLONE_VM), waits = call.flags & CLONE_VFORK;
    if (forked)
        process_before_bare_fork();
    else if (waits)
        process_before_vfork();
    else
        start->guest = guest_expect(!(call.flags & CLONE_SETTLS));

    struct guest *guest = start->guest;
    int child = real(forked ? run_forked : run_guest, start, call.flags, start, call.parent_tid,
                     call.storage, call.child_tid);
    if (forked)
        process_after_bare_fork(false);
    else if (waits)
        process_after_vfork(0);
    else
        guest_arrive(guest, child);
    return child;
}
