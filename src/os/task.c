#include "os/task.h"

#include "base/after_fork.h"
#include "base/map.h"
#include "os/clock.h"
#include "os/cpu.h"
#include "os/futex.h"
#include "os/memory.h"
#include "os/procfs.h"
#include "os/signals.h"

#include <linux/close_range.h>

enum { STACK_SIZE = 256 << 10 };

static struct os_task *_Atomic tasks;
static _Thread_local bool owns_descriptors;
static _Atomic bool must_not_copy_descriptors;

static bool have_stack(struct os_task *task)
{
    if (task->stack_top)
        return true;
    char *stack = os_map_private(STACK_SIZE);
    if (!stack)
        return false;
    task->stack_top = stack + STACK_SIZE;
    task->next = tasks;
    while (!atomic_compare_exchange_weak(&tasks, &task->next, task))
        continue;
    return true;
}

static bool start(struct os_task *task, void (*work)(void *), void *argument, unsigned long flags,
                  uintptr_t thread_pointer)
{
    long tid = os_clone(work, argument, task->stack_top, OS_TASK_FLAGS | flags, &task->tid,
                        thread_pointer);
    if (tid > 0)
        task->last_tid = (uint32_t)tid;
    return tid > 0;
}

bool os_task_start(struct os_task *task, void (*work)(void *), void *argument,
                   uintptr_t thread_pointer)
{
    if (!have_stack(task))
        return false;
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    bool started = start(task, work, argument, CLONE_FILES | CLONE_SETTLS, thread_pointer);
    os_set_signal_mask(mask);
    return started;
}

struct job {
    void (*work)(void *);
    void *argument;
    bool empty_handed;
};

/* The kernel wakes the caller before it closes an ending thread's files, which would be late. */
static void work_and_close(void *argument)
{
    const struct job *job = argument;
    if (job->empty_handed)
        owns_descriptors = os_syscall(SYS_close_range, procfs_held_descriptor() + 1, ~0U,
                                      CLOSE_RANGE_UNSHARE) == 0;
    job->work(job->argument);
    os_task_close_descriptors(-1);
}

static bool run(struct os_task *task, struct job job)
{
    if (!have_stack(task))
        return false;
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    uint32_t key_rights = os_swap_key_rights(0);
    bool outer = owns_descriptors;
    owns_descriptors = true;
    bool started = !must_not_copy_descriptors &&
                   start(task, work_and_close, &job, job.empty_handed ? CLONE_FILES : 0, 0) &&
                   os_task_wait(task, OS_FOREVER);
    owns_descriptors = outer;
    if (!started)
        os_call_with_stack_top(job.work, job.argument, task->stack_top);
    os_swap_key_rights(key_rights);
    os_set_signal_mask(mask);
    return true;
}

bool os_task_run(struct os_task *task, void (*work)(void *), void *argument)
{
    return run(task, (struct job){ work, argument, false });
}

bool os_task_run_empty_handed(struct os_task *task, void (*work)(void *), void *argument)
{
    return run(task, (struct job){ work, argument, true });
}

void os_tasks_never_copy_descriptors(void)
{
    must_not_copy_descriptors = true;
}

bool os_task_owns_descriptors(void)
{
    return owns_descriptors;
}

void os_task_close_descriptors(int kept)
{
    if (!owns_descriptors)
        return;
    int procfs = procfs_held_descriptor();
    int spared[] = { kept < procfs ? kept : procfs, kept < procfs ? procfs : kept };
    int first = 0;
    for (size_t i = 0; i < 2; i++) {
        if (spared[i] > first)
            os_syscall(SYS_close_range, first, spared[i] - 1, 0);
        if (spared[i] >= first)
            first = spared[i] + 1;
    }
    os_syscall(SYS_close_range, first, ~0U, 0);
}

bool os_task_wait(struct os_task *task, uint64_t deadline)
{
    struct timespec until = os_timespec(deadline);
    /* The kernel's wake-up at exit is not a private one, and reaches one waiter only. */
    for (uint32_t tid; (tid = task->tid) != 0;) {
        long result = os_syscall(SYS_futex, &task->tid, FUTEX_WAIT_BITSET, tid,
                                 deadline == OS_FOREVER ? NULL : &until, 0, FUTEX_BITSET_MATCH_ANY);
        if (result == -ETIMEDOUT)
            return false;
        if (result == 0 && task->tid != tid)
            os_syscall(SYS_futex, &task->tid, FUTEX_WAKE, OS_EVERYONE);
    }
    return true;
}

bool os_task_is_ours(uint32_t tid)
{
    for (const struct os_task *task = tasks; task; task = task->next)
        if (task->tid == tid)
            return true;
    return false;
}

/* Returns how many are running, and a sum that changes when one starts or ends. */
static long count_tasks(uint64_t *sum)
{
    long count = 0;
    for (const struct os_task *task = tasks; task; task = task->next) {
        uint32_t tid = task->tid;
        count += tid != 0;
        *sum = hash_add(*sum, tid);
    }
    return count;
}

bool os_tasks_are_running(void)
{
    return count_tasks(&(uint64_t){ 0 }) > 0;
}

long os_program_thread_count(void)
{
    uint64_t before = 0, after = 0;
    count_tasks(&before);
    long threads = procfs_thread_count(), ours = count_tasks(&after);
    return before == after ? threads - ours : -EAGAIN;
}

void os_tasks_wait_gone(uint64_t deadline)
{
    for (struct os_task *task = tasks; task; task = task->next)
        os_task_wait(task, deadline);
    for (struct os_task *task = tasks; task; task = task->next) {
        uint32_t tid = atomic_exchange(&task->last_tid, 0);
        while (tid && os_thread_exists(tid) && os_now() < deadline)
            os_sleep(OS_MILLISECOND / 50);
    }
}

/* None of them exists in a forked child. */
AFTER_FORK(forget_tasks)
{
    for (struct os_task *task = tasks; task; task = task->next)
        task->tid = task->last_tid = 0;
}

bool os_thread_exists(uint32_t tid)
{
    return os_syscall(SYS_tgkill, os_syscall(SYS_getpid), tid, 0) != -ESRCH;
}

void os_sleep(uint64_t nanoseconds)
{
    struct timespec time = os_timespec(nanoseconds);
    os_syscall(SYS_nanosleep, &time, NULL);
}
