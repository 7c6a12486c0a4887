#include "tools/bilge/launch/relay.h"

#include "tools/bilge/session/procs.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A request to the sentinel is a signal's number, or this: wake the launcher if the child goes on
 * without it. */
enum { WATCH_CHILD = 0 };
enum { WATCH_INTERVAL_MS = 50, SENTINEL_PATIENCE_MS = 1000 };

static const int interrupts[] = { SIGINT, SIGTERM, SIGQUIT };
enum { INTERRUPT_COUNT = sizeof interrupts / sizeof *interrupts };

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static bool take_pending(const sigset_t *set)
{
    return sigtimedwait(set, NULL, &(struct timespec){ 0 }) > 0;
}

static bool is_readable(int descriptor, int timeout_ms)
{
    return poll(&(struct pollfd){ .fd = descriptor, .events = POLLIN }, 1, timeout_ms) > 0;
}

static _Noreturn void be_sentinel(int requests, pid_t launcher, pid_t child)
{
    prctl(PR_SET_NAME, "signal sentinel"); /* so that `killall bilge` is not taken for a group */
    dup2(requests, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (unsigned char request; read(STDIN_FILENO, &request, 1) == 1;) {
        if (request != WATCH_CHILD) {
            sigset_t set = set_of(request);
            send(STDIN_FILENO, &(bool){ take_pending(&set) }, 1, MSG_NOSIGNAL);
        }
        while (request == WATCH_CHILD && !is_readable(STDIN_FILENO, WATCH_INTERVAL_MS))
            if (!procs_is_stopped(child))
                kill(launcher, SIGCONT);
    }
    _exit(0);
}

bool relay_open(struct relay *relay, struct failure *failure)
{
    sigset_t all;
    sigfillset(&all);
    *relay = (struct relay){ .to_sentinel = -1 };
    relay->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (relay->signals < 0)
        return fail(failure, "cannot watch for signals: %s", strerror(errno));
    sigprocmask(SIG_SETMASK, &all, &relay->inherited_mask);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &relay->inherited_sigchld);
    return true;
}

void relay_restore(const struct relay *relay)
{
    sigaction(SIGCHLD, &relay->inherited_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &relay->inherited_mask, NULL);
}

void relay_begin(struct relay *relay, pid_t child)
{
    int ends[2];
    pid_t launcher = getpid();
    relay->child = child;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    relay->sentinel = fork();
    if (relay->sentinel == 0)
        be_sentinel(ends[1], launcher, child);
    close(ends[1]);
    relay->to_sentinel = ends[0];
}

static bool tell_sentinel(const struct relay *relay, int request)
{
    return send(relay->to_sentinel, &(unsigned char){ (unsigned char)request }, 1, MSG_NOSIGNAL) ==
           1;
}

/* A sentinel that does not answer is not asked again, since its answers would be out of step. */
static bool sentinel_saw(const struct relay *relay, int number)
{
    unsigned char seen = 0;
    if (tell_sentinel(relay, number) && is_readable(relay->to_sentinel, SENTINEL_PATIENCE_MS) &&
        read(relay->to_sentinel, &seen, 1) == 1)
        return seen;
    shutdown(relay->to_sentinel, SHUT_WR);
    return false;
}

static void pass_on(const struct relay *relay, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    pid_t sender = (pid_t)info->ssi_pid;
    bool to_group = sentinel_saw(relay, number) && getpgid(relay->child) == getpgrp();
    if (to_group || sender == getpid() || (sender > 0 && sender == relay->sentinel))
        return;
    if (sender == relay->child && (number == SIGUSR1 || number == SIGUSR2)) {
        /* A server tells its parent that it is ready. */
        if (getppid() > 1)
            kill(getppid(), number);
    } else if (info->ssi_code == SI_QUEUE) {
        sigqueue(relay->child, number, (union sigval){ .sival_ptr = (void *)info->ssi_ptr });
    } else {
        kill(relay->child, number);
    }
}

static void stop_like_child(const struct relay *relay, int number)
{
    sigset_t set = set_of(number);
    tell_sentinel(relay, WATCH_CHILD);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    sentinel_saw(relay, SIGCHLD); /* any request ends the watch */
}

bool relay_step(struct relay *relay, int *wait_status)
{
    for (struct signalfd_siginfo info; read(relay->signals, &info, sizeof info) == sizeof info;)
        if (info.ssi_signo != SIGCHLD)
            pass_on(relay, &info);

    /* Any child: as the first process of a container, the launcher inherits orphans. */
    for (pid_t pid; (pid = waitpid(-1, wait_status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == relay->child && !WIFSTOPPED(*wait_status))
            return true;
        if (pid == relay->child)
            stop_like_child(relay, WSTOPSIG(*wait_status));
        else if (pid == relay->sentinel && WIFSTOPPED(*wait_status))
            kill(pid, SIGCONT);
    }
    return false;
}

int relay_pending_interrupt(const struct relay *relay)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < INTERRUPT_COUNT; i++) {
        struct sigaction action;
        if (sigismember(&pending, interrupts[i]) &&
            !sigismember(&relay->inherited_mask, interrupts[i]) &&
            sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            return interrupts[i];
    }
    return 0;
}

void relay_close(struct relay *relay)
{
    close(relay->signals);
    if (relay->to_sentinel >= 0)
        close(relay->to_sentinel);
    if (relay->sentinel > 0)
        waitpid(relay->sentinel, NULL, WUNTRACED);

    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < INTERRUPT_COUNT; i++)
        sigaddset(&set, interrupts[i]);
    while (take_pending(&set))
        continue;
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}
