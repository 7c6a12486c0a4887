#include "collect/background.h"

#include "base/after_fork.h"
#include "base/lock.h"
#include "collect/collector_lock.h"
#include "collect/pace.h"
#include "collect/spilling.h"
#include "collect/triggers.h"
#include "heap/huge_pages.h"
#include "os/futex.h"
#include "os/signals.h"
#include "os/task.h"
#include "spill/store.h"
#include "world/glibc.h"

#include <sys/prctl.h>

#define BETWEEN_LOOKS OS_SECOND
#define LONGEST_WAIT (2 * OS_SECOND)

static struct os_task task;
static _Thread_local uint32_t own_steps_aside;

static struct background {
    struct lock starting;    /* held with signals blocked; no lock is taken under it */
    uintptr_t storage;       /* the task's TLS, which outlives it so that jemalloc's state does */
    _Atomic uint32_t called; /* set to wake it */
    _Atomic uint32_t aside;
    _Atomic uint32_t collections;
    _Atomic bool collecting;
} background;

static void wake_waiters(void)
{
    background.collections++;
    os_futex_wake(&background.collections, OS_EVERYONE);
}

static void collect_if_due(void)
{
    if (pace_advise() == PACE_CARRY_ON || atomic_exchange(&background.collecting, true))
        return;
    uint64_t start = os_now();
    struct collection_outcome outcome = { .finished = true };
    if (trigger_growth_matters())
        outcome = collect((struct collection_request){ .trigger = RECORD_BY_GROWTH });
    else
        pace_note_stop(0);
    pace_note_outcome(&outcome, os_now() - start);
    background.collecting = false;
    wake_waiters();
}

static void spill_if_due(void)
{
    spilling_run(&background.aside);
    wake_waiters();
}

static bool is_needed(void)
{
    return background.called;
}

static void serve(void *unused)
{
    (void)unused;
    os_syscall(SYS_prctl, PR_SET_NAME, "bilge");
    thread_disown();
    for (struct watch watch = { .must_end = &background.aside }; !background.aside;) {
        if (atomic_exchange(&background.called, false)) {
            collect_if_due();
            spill_if_due();
            trigger_measure_headroom_once();
            if (pace_is_busy())
                heap_restore_huge_pages(is_needed);
        } else if (!os_futex_wait(&background.called, false, os_now() + BETWEEN_LOOKS)) {
            spill_if_due();
            if (!trigger_look_around(&watch) && !background.called)
                break;
        }
    }
}

/* False if no thread could be started. */
static bool call_background(void)
{
    bool was_called = background.called || atomic_exchange(&background.called, true);
    if (task.tid) {
        if (!was_called)
            os_futex_wake(&background.called, 1);
        return true;
    }
    bool running = true;
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    if (lock_try(&background.starting)) {
        if (!background.storage)
            background.storage = glibc_imitate_thread();
        if (!task.tid && !background.aside)
            running = background.storage && os_task_start(&task, serve, NULL, background.storage);
        lock_release(&background.starting);
    }
    os_set_signal_mask(mask);
    return running;
}

/* Other threads still wait at the limit, or a program that keeps calling setuid would outrun it. */
static bool may_wait(void)
{
    return !own_steps_aside && activity_allows_caller();
}

static bool may_act(void)
{
    return !background.aside && may_wait();
}

void background_keep_watch(void)
{
    if (!task.tid && trigger_wants_watch() && may_act())
        call_background();
}

void background_keep_pace(void)
{
    if (trigger_is_under_pressure() && may_act())
        trigger_relieve_pressure();
    background_keep_watch();
    for (uint64_t deadline = 0;;) {
        uint32_t collections = background.collections;
        enum pace_advice advice = pace_advise(), for_spilling = spilling_advise();
        advice = for_spilling > advice ? for_spilling : advice;
        if (advice == PACE_CARRY_ON || !may_wait())
            return;
        if (!call_background()) {
            collect_if_due();
            spilling_give_up();
        }
        /* A slow disk costs memory, and no time. */
        if (advice == PACE_COLLECT || store_is_slow())
            return;
        uint64_t now = os_now();
        deadline = deadline ? deadline : now + LONGEST_WAIT;
        if (now >= deadline) {
            pace_waive_limit();
            spilling_waive_limit();
            return;
        }
        safepoint_wait(&background.collections, collections, now + OS_MILLISECOND);
        pace_note_wait(os_now() - now);
    }
}

static long await_tasks(void *unused)
{
    (void)unused;
    os_tasks_wait_gone(os_now() + LONGEST_WAIT);
    return 0;
}

void background_step_aside(bool urgent)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    lock_acquire(&background.starting);
    background.aside++;
    own_steps_aside++;
    lock_release(&background.starting);
    os_set_signal_mask(mask);
    background.called = true;
    os_futex_wake(&background.called, 1);
    if (collector_lock_acquire(urgent))
        collector_lock_release();
    safepoint_run_parked(NULL, await_tasks, NULL);
}

void background_step_back(void)
{
    own_steps_aside--;
    background.aside--;
}

AFTER_FORK(forget_task)
{
    /* jemalloc forgets the other threads' state in a child, so the storage cannot be used again. */
    background = (struct background){ 0 };
    own_steps_aside = 0;
}
