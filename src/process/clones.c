#include "process/clones.h"

#include "os/memory.h"
#include "os/signals.h"
#include "process/ending.h"
#include "process/process.h"
#include "world/guests.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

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

/* These calls are the program's own, so no filter may hold them back. */
static int silence_streams(void)
{
    struct stat status = { 0 };
    long null = os_syscall6(SYS_openat, AT_FDCWD, (long)"/dev/null", O_RDWR, 0, 0, 0);
    if (null < 0) {
        errno = (int)-null;
        return -1;
    }
    bool genuine = fstat((int)null, &status) == 0 && S_ISCHR(status.st_mode) &&
                   status.st_rdev == makedev(1, 3);
    for (int stream = STDIN_FILENO; genuine && stream <= STDERR_FILENO; stream++)
        dup2((int)null, stream);
    if (!genuine || null > STDERR_FILENO)
        os_syscall6(SYS_close, null, 0, 0, 0, 0, 0);
    if (!genuine)
        errno = ENODEV;
    return genuine ? 0 : -1;
}

int clones_daemonise(bool keep_folder, bool keep_streams)
{
    pid_t child = fork();
    if (child > 0)
        ending_exit_now(0);
    if (child < 0 || setsid() < 0)
        return -1;
    if (!keep_folder)
        os_syscall6(SYS_chdir, (long)"/", 0, 0, 0, 0, 0);
    return keep_streams ? 0 : silence_streams();
}
