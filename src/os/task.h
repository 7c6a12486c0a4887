/* Threads that libc does not know of. Starting one takes no lock and allocates nothing, so it works
 * inside malloc and in signal handlers; it leaves stdio unlocked; and it never counts as the
 * program's last thread. A task has every signal blocked, and debuggers do not follow it.
 * Context: anywhere. */
#ifndef BILGE_OS_TASK_H
#define BILGE_OS_TASK_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define OS_TASK_FLAGS                                                                              \
    (CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_UNTRACED |         \
     CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

/* Static, and all zero at first. It runs one piece of work at a time, and keeps its stack. */
struct os_task {
    _Atomic uint32_t tid; /* zero while it is not running */
    _Atomic uint32_t last_tid;
    void *stack_top;
    struct os_task *next;
};

/* Starts `work` beside the caller, sharing the program's descriptors. */
bool os_task_start(struct os_task *task, void (*work)(void *), void *argument,
                   uintptr_t thread_pointer);

/* Runs `work` as a worker and waits: on the task's stack, with the caller's thread-local storage
 * and a copy of the descriptor table, so that nothing it opens or closes shows. If no thread can be
 * started the caller does the work itself. Protection keys do not hold for it.
 * False if there is no memory for the stack. */
bool os_task_run(struct os_task *task, void (*work)(void *), void *argument);

/* The same for work that needs none of the program's descriptors. Use it while the world runs: a
 * copy that waits for the worker to start keeps open what the program closes meanwhile. */
bool os_task_run_empty_handed(struct os_task *task, void (*work)(void *), void *argument);

/* From now on callers do the work themselves: closing even a copy would have an effect. */
void os_tasks_never_copy_descriptors(void);

/* Whether the caller is a worker with a table of its own. */
bool os_task_owns_descriptors(void);

/* In such a worker, closes every descriptor but `kept` (or -1) and the way into /proc. */
void os_task_close_descriptors(int kept);

/* Waits until the task no longer uses its stack; false if os_now() passes the deadline first. */
bool os_task_wait(struct os_task *task, uint64_t deadline);

/* Whether a thread is a task that is running. */
bool os_task_is_ours(uint32_t tid);

bool os_tasks_are_running(void);

/* Threads that are not tasks. A task that is just ending may be counted too. Negative if unknown.
 */
long os_program_thread_count(void);

/* Waits until the kernel counts no task as a thread of the process. */
void os_tasks_wait_gone(uint64_t deadline);

bool os_thread_exists(uint32_t tid);
void os_sleep(uint64_t nanoseconds);

#endif
