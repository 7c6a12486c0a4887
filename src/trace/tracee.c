#include "trace/tracee.h"

#include <dirent.h>
#include <errno.h>
#include <libiberty/libiberty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process with watches would die by SIGTRAP without its tracer, so it may as well go cleanly. */
enum {
    OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL,
};

#define each_task(task, tracee) LIST_FOREACH(task, &(tracee)->tasks, link)

static struct task *find_task(const struct tracee *tracee, pid_t tid)
{
    struct task *task;
    each_task(task, tracee)
        if (task->tid == tid && task->state != TASK_ENDED)
            return task;
    return NULL;
}

static struct task *add_task(struct tracee *tracee, pid_t tid)
{
    struct task *task = xcalloc(1, sizeof *task);
    task->tid = tid;
    LIST_INSERT_HEAD(&tracee->tasks, task, link);
    tracee->has_news = true;
    return task;
}

/* A new thread may stop before its creator has said that it exists. */
static struct task *find_or_add_task(struct tracee *tracee, pid_t tid)
{
    struct task *task = find_task(tracee, tid);
    return task || tgkill(tracee->pid, tid, 0) != 0 ? task : add_task(tracee, tid);
}

static size_t count_tasks(const struct tracee *tracee, unsigned state)
{
    size_t count = 0;
    const struct task *task;
    each_task(task, tracee)
        count += task->state == state;
    return count;
}

static void end_task(struct tracee *tracee, struct task *task)
{
    task->state = TASK_ENDED;
    task->trapped = false;
    task->fired = 0;
    tracee->has_news = true;
    tracee->is_gone |= count_tasks(tracee, TASK_RUNNING) + count_tasks(tracee, TASK_STOPPED) == 0;
}

static bool is_our_trap(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP &&
           (info->si_code == TRAP_HWBKPT || info->si_code == TRAP_TRACE);
}

static bool has_queued_trap(pid_t tid)
{
    siginfo_t queued[32];
    struct __ptrace_peeksiginfo_args range = { .nr = sizeof queued / sizeof *queued };
    for (long count = ptrace(PTRACE_PEEKSIGINFO, tid, &range, queued); count > 0; count--)
        if (is_our_trap(&queued[count - 1]))
            return true;
    return false;
}

static void note_signal(struct tracee *tracee, struct task *task, int number)
{
    siginfo_t info;
    if (number == SIGTRAP && ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info) == 0 &&
        is_our_trap(&info)) {
        task->trapped = tracee->has_news = true;
        task->fired = machine_fired_watches(task->tid);
    } else {
        task->signal = number;
    }
}

static void note_interruption(struct task *task, int number)
{
    /* The trap must be seen now: later it would be out of order, or come with no tracer. */
    if (has_queued_trap(task->tid)) {
        ptrace(PTRACE_CONT, task->tid, NULL, 0);
        task->state = TASK_RUNNING;
    } else if (number == SIGTRAP) {
        machine_restart_call(task->tid);
    } else {
        task->is_suspended = true;
    }
}

/* Only the last thread is held: an exec or a core dump waits for the others to be gone. */
static void note_exit(struct tracee *tracee, struct task *task)
{
    if (count_tasks(tracee, TASK_RUNNING) + count_tasks(tracee, TASK_STOPPED) == 1) {
        tracee->last = task;
        tracee->has_news = true;
        return;
    }
    ptrace(PTRACE_DETACH, task->tid, NULL, 0);
    end_task(tracee, task);
}

static void note_exec(struct tracee *tracee, pid_t tid)
{
    struct task *task;
    ptrace(PTRACE_DETACH, tid, NULL, 0);
    each_task(task, tracee)
        end_task(tracee, task);
    tracee->last = NULL;
}

static void note_stop(struct tracee *tracee, struct task *task, int status)
{
    unsigned long created = 0;
    task->state = TASK_STOPPED;
    task->is_suspended = false;
    machine_read_registers(task->tid, &task->registers);
    switch (status >> 16) {
    case 0:
        note_signal(tracee, task, WSTOPSIG(status));
        break;
    case PTRACE_EVENT_STOP:
        note_interruption(task, WSTOPSIG(status));
        break;
    case PTRACE_EVENT_CLONE:
        if (ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &created) == 0)
            find_or_add_task(tracee, (pid_t)created);
        break;
    case PTRACE_EVENT_EXEC:
        note_exec(tracee, task->tid);
        break;
    case PTRACE_EVENT_EXIT:
        note_exit(tracee, task);
        break;
    }
}

static bool collect_one(struct tracees *all, int flags)
{
    int status;
    pid_t tid = waitpid(-1, &status, __WALL | flags);
    if (tid <= 0)
        return false;
    all->child_has_ended |= tid == all->child && !WIFSTOPPED(status);
    struct tracee *tracee;
    LIST_FOREACH(tracee, &all->list, link) {
        struct task *task =
            WIFSTOPPED(status) ? find_or_add_task(tracee, tid) : find_task(tracee, tid);
        if (!task)
            continue;
        if (WIFSTOPPED(status))
            note_stop(tracee, task, status);
        else
            end_task(tracee, task);
        return true;
    }
    /* A clone that is a process of its own. */
    if (WIFSTOPPED(status))
        ptrace(PTRACE_DETACH, tid, NULL, 0);
    return true;
}

void tracees_collect(struct tracees *all)
{
    while (collect_one(all, WNOHANG))
        continue;
}

static void await_stops(struct tracee *tracee)
{
    while (count_tasks(tracee, TASK_RUNNING) > 0 && collect_one(tracee->all, 0))
        continue;
}

void tracee_halt(struct tracee *tracee)
{
    struct task *task;
    each_task(task, tracee)
        if (task->state == TASK_RUNNING)
            ptrace(PTRACE_INTERRUPT, task->tid, NULL, 0);
    await_stops(tracee);
    memset(tracee->cached, 0, sizeof tracee->cached);
}

/* Returns how many were new. One that has just ended cannot be seized, nor one that a seized thread
 * has made, which is ours already. */
static size_t seize_threads(struct tracee *tracee, int *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", tracee->pid);
    DIR *folder = opendir(path);
    size_t count = 0;
    *error = errno;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid <= 0 || find_task(tracee, tid))
            continue;
        if (ptrace(PTRACE_SEIZE, tid, NULL, OPTIONS) != 0) {
            *error = errno;
            continue;
        }
        add_task(tracee, tid);
        count++;
    }
    if (folder)
        closedir(folder);
    return count;
}

struct tracee *tracee_attach(struct tracees *all, pid_t pid)
{
    struct tracee *tracee = xcalloc(1, sizeof *tracee);
    tracee->pid = pid;
    tracee->all = all;
    LIST_INSERT_HEAD(&all->list, tracee, link);
    int error = 0;
    while (seize_threads(tracee, &error) > 0)
        tracee_halt(tracee);
    if (!LIST_EMPTY(&tracee->tasks))
        return tracee;
    tracee_detach(tracee);
    errno = error;
    return NULL;
}

void tracee_detach(struct tracee *tracee)
{
    tracee_halt(tracee);
    LIST_REMOVE(tracee, link);
    for (struct task *task = LIST_FIRST(&tracee->tasks), *next; task; task = next) {
        next = LIST_NEXT(task, link);
        if (task->state == TASK_STOPPED) {
            machine_set_watches(task->tid, task->watches, (struct watch[MACHINE_WATCHES]){ 0 });
            ptrace(PTRACE_DETACH, task->tid, NULL, task->signal);
        }
        free(task);
    }
    free(tracee);
}

static void forget_stops(struct tracee *tracee)
{
    struct task *task;
    each_task(task, tracee) {
        task->trapped = false;
        task->fired = 0;
    }
    tracee->has_news = false;
    memset(tracee->cached, 0, sizeof tracee->cached);
}

static void let_run(struct task *task, enum __ptrace_request request)
{
    ptrace(task->is_suspended ? PTRACE_LISTEN : request, task->tid, NULL, task->signal);
    task->signal = 0;
    task->state = TASK_RUNNING;
}

void tracee_resume(struct tracee *tracee)
{
    struct task *task;
    forget_stops(tracee);
    each_task(task, tracee)
        if (task->state == TASK_STOPPED)
            let_run(task, PTRACE_CONT);
}

void tracee_step(struct tracee *tracee, struct task *task)
{
    forget_stops(tracee);
    let_run(task, PTRACE_SINGLESTEP);
    await_stops(tracee);
}

bool task_can_step(const struct task *task)
{
    return task->state == TASK_STOPPED && !task->signal && !task->is_suspended &&
           !task->registers.in_system_call;
}

void tracee_set_watches(struct tracee *tracee, const struct demand granted[MACHINE_WATCHES])
{
    struct task *task;
    each_task(task, tracee) {
        struct watch own[MACHINE_WATCHES] = { 0 };
        for (size_t i = 0; i < MACHINE_WATCHES; i++)
            if (!granted[i].thread || granted[i].thread == task)
                own[i] = granted[i].watch;
        if (task->state == TASK_STOPPED && !machine_set_watches(task->tid, task->watches, own) &&
            errno != ESRCH)
            tracee->watch_error = errno;
    }
}

struct task *tracee_who_touched(const struct tracee *tracee, uint64_t address)
{
    struct task *task;
    each_task(task, tracee)
        for (size_t i = 0; i < MACHINE_WATCHES; i++)
            if (task->fired >> i & 1 && task->watches[i].kind != WATCH_NONE &&
                task->watches[i].address == address - address % MACHINE_WORD)
                return task;
    return NULL;
}

struct call {
    struct tracee *tracee;
    struct task *task;
    int postponed; /* a signal that came meanwhile */
};

static bool run_to_fault(void *context)
{
    struct call *call = context;
    struct task *task = call->task;
    while (task->state == TASK_STOPPED && !task->is_suspended && !call->tracee->last) {
        let_run(task, PTRACE_CONT);
        await_stops(call->tracee);
        int number = task->signal;
        task->signal = 0;
        if (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGABRT)
            return true;
        call->postponed = number ? number : call->postponed;
    }
    return false;
}

bool tracee_call(struct tracee *tracee, struct task *task, uint64_t function, uint64_t argument,
                 uint64_t *result)
{
    if (!task_can_step(task))
        return false;
    struct task before = *task;
    struct call call = { tracee, task, 0 };
    bool returned = machine_call(task->tid, function, argument, result, run_to_fault, &call);
    task->registers = before.registers;
    task->trapped = before.trapped;
    task->fired = before.fired;
    if (call.postponed)
        tgkill(tracee->pid, task->tid, call.postponed);
    return returned;
}

pid_t tracee_any_thread(const struct tracee *tracee)
{
    const struct task *task;
    each_task(task, tracee)
        if (task->state != TASK_ENDED)
            return task->tid;
    return tracee->pid;
}

size_t tracee_read_bulk(const struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
    ssize_t done = process_vm_readv(tracee_any_thread(tracee), &(struct iovec){ bytes, size }, 1,
                                    &(struct iovec){ (void *)address, size }, 1, 0);
    return done > 0 ? (size_t)done : 0;
}

static const uint8_t *read_page(struct tracee *tracee, uint64_t page)
{
    size_t index = page / TRACEE_PAGE % TRACEE_CACHED_PAGES;
    if (tracee->cached[index] != page)
        tracee->cached[index] =
            tracee_read_bulk(tracee, page, tracee->pages[index], TRACEE_PAGE) ? page : 0;
    return page && tracee->cached[index] == page ? tracee->pages[index] : NULL;
}

bool tracee_read(struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % TRACEE_PAGE;
        const uint8_t *page = read_page(tracee, address + done - offset);
        if (!page) {
            memset((char *)bytes + done, 0, size - done);
            return false;
        }
        part = size - done < TRACEE_PAGE - offset ? size - done : TRACEE_PAGE - offset;
        memcpy((char *)bytes + done, page + offset, part);
    }
    return true;
}

uint64_t tracee_word(struct tracee *tracee, uint64_t address)
{
    uint64_t word;
    tracee_read(tracee, address, &word, sizeof word);
    return word;
}

void tracee_write(struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
    process_vm_writev(tracee_any_thread(tracee), &(struct iovec){ (void *)bytes, size }, 1,
                      &(struct iovec){ (void *)address, size }, 1, 0);
    memset(tracee->cached, 0, sizeof tracee->cached);
}
