#include "world/snapshot.h"

#include "os/procfs.h"
#include "os/syscall.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { POLL_MS = 5, PIPE_SIZE = 1 << 20 };

static _Atomic bool forbidden;

/* The child must not outlive the worker, and must be what the kernel kills first. */
static void become_expendable(void)
{
    os_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    os_syscall(SYS_prctl, PR_SET_NAME, "bilge-snapshot");
    long file = procfs_open("self/oom_score_adj", O_WRONLY);
    if (file >= 0) {
        os_write_all(file, "1000", 4);
        os_syscall(SYS_close, file);
    }
}

void snapshot_forbid(void)
{
    forbidden = true;
}

bool snapshot_start(struct snapshot *snapshot, const struct ranges *unwanted, void (*work)(void *),
                    void *argument, struct arena *result)
{
    int ends[2] = { -1, -1 };
    if (forbidden || os_syscall(SYS_pipe2, ends, O_CLOEXEC) != 0)
        return false;
    /* With no exit signal, the child is hidden from wait and SIGCHLD. */
    *snapshot = (struct snapshot){ os_syscall(SYS_clone, CLONE_UNTRACED), ends[0] };
    if (snapshot->pid == 0) {
        os_syscall(SYS_close, ends[0]);
        vector_each(range, unwanted)
            os_syscall(SYS_munmap, range->start, range_size(*range));
        os_write_all(ends[1], "", unwanted->count > 0);
        become_expendable();
        os_syscall(SYS_fcntl, ends[1], F_SETPIPE_SZ, PIPE_SIZE);
        if (arena_try(work, argument) && os_write_all(ends[1], &result->used, sizeof result->used))
            os_write_all(ends[1], (const void *)result->start, result->used);
        os_syscall(SYS_exit_group, 0);
    }
    os_syscall(SYS_close, ends[1]);
    if (snapshot->pid < 0)
        os_syscall(SYS_close, ends[0]);
    else if (unwanted->count > 0)
        os_syscall(SYS_read, ends[0], &(char){ 0 }, 1);
    return snapshot->pid > 0;
}

struct reception {
    int pipe;
    struct arena *result;
    bool (*give_up)(void *);
    void *argument;
};

static void receive_all(const struct reception *reception, void *bytes, size_t size)
{
    while (size > 0) {
        struct pollfd ready = { reception->pipe, POLLIN, 0 };
        long got = os_syscall(SYS_poll, &ready, 1, POLL_MS);
        if (got == 0 || got == -EINTR) {
            if (reception->give_up(reception->argument))
                arena_abandon();
            continue;
        }
        if (got < 0 || (got = os_syscall(SYS_read, reception->pipe, bytes, size)) <= 0)
            arena_abandon();
        bytes = (char *)bytes + got;
        size -= (size_t)got;
    }
}

static void receive(void *argument)
{
    const struct reception *reception = argument;
    size_t used = 0;
    receive_all(reception, &used, sizeof used);
    arena_allocate(reception->result, used - reception->result->used);
    receive_all(reception, (void *)reception->result->start, used);
}

bool snapshot_finish(struct snapshot *snapshot, struct arena *result, bool (*give_up)(void *),
                     void *argument)
{
    bool received =
        arena_try(receive, &(struct reception){ snapshot->pipe, result, give_up, argument });
    os_syscall(SYS_close, snapshot->pipe);
    /* Only while it is still ours to reap is the pid certain to be the child's. */
    if (os_syscall(SYS_wait4, snapshot->pid, NULL, __WCLONE | WNOHANG) == 0) {
        os_syscall(SYS_kill, snapshot->pid, SIGKILL);
        os_syscall(SYS_wait4, snapshot->pid, NULL, __WCLONE);
    }
    return received;
}
