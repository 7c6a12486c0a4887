#include "world/stop_signal.h"

#include "os/clock.h"
#include "os/cpu.h"
#include "os/signals.h"
#include "os/symbols.h"
#include "world/safepoint.h"

#include <errno.h>
#include <sys/socket.h>

#define NEVER_BLOCKED (OS_SIGNAL_BIT(SIGKILL) | OS_SIGNAL_BIT(SIGSTOP))

static os_signal_handler *_Atomic libc_handler;
static _Atomic os_signal_set left_unblocked = NEVER_BLOCKED; /* in the handler */
static void (*value_handler)(void);
static int awaited_value;
static _Thread_local uint64_t wait_began;

bool stop_signal_follows_libc;

/* Through libc, which needs no system call for it. */
static uint64_t quick_now(void)
{
    static __typeof__(clock_gettime) *_Atomic read_clock;
    struct timespec time = { 0 };
    if (!read_clock)
        read_clock = next_symbol("clock_gettime");
    read_clock(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * OS_SECOND + (uint64_t)time.tv_nsec;
}

void stop_signal_note_wait(void)
{
    wait_began = quick_now();
}

/* Takes the time that a wrapped call has waited off a timeout that the kernel does not update. */
static void shorten_timeout(struct os_interrupted_call *call, struct timespec *room)
{
    bool in_milliseconds = call->number == SYS_epoll_wait || call->number == SYS_epoll_pwait;
    long *timeout = &call->arguments[call->number == SYS_rt_sigtimedwait ? 2 : 3];
    if (in_milliseconds ? (int)*timeout <= 0
                        : (call->number != SYS_epoll_pwait2 && call->number != SYS_semtimedop &&
                           call->number != SYS_rt_sigtimedwait) ||
                              !*timeout)
        return;
    uint64_t waited = quick_now() - wait_began;
    if (in_milliseconds) {
        long left = (int)*timeout - (long)(waited / OS_MILLISECOND);
        *timeout = left > 0 ? left : 0;
        return;
    }
    struct timespec whole = *(const struct timespec *)*timeout, spent = os_timespec(waited);
    bool borrows = whole.tv_nsec < spent.tv_nsec;
    *room = (struct timespec){ whole.tv_sec - spent.tv_sec - borrows,
                               whole.tv_nsec - spent.tv_nsec + borrows * (long)OS_SECOND };
    if (room->tv_sec < 0)
        *room = (struct timespec){ 0 };
    *timeout = (long)room;
}

static bool is_socket(long descriptor)
{
    int type;
    socklen_t size = sizeof type;
    return os_syscall(SYS_getsockopt, descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0;
}

/* The calls that fail with EINTR even under SA_RESTART. Nothing else is repeated, because the
 * number is read from the code. */
static bool can_repeat(const struct os_interrupted_call *call)
{
    switch (call->number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_futex:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_io_getevents:
        return true;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
        return is_socket(call->arguments[0]);
    default:
        return false;
    }
}

/* For these the kernel has kept the time that is left, until the handler returns. */
static bool kernel_can_resume(long number)
{
    return number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_poll ||
           number == SYS_futex || number < 0;
}

struct interruption {
    ucontext_t *frame;
    bool was_parked; /* only an inspector signals such a thread */
    struct os_interrupted_call call;
};

/* A call that no wrapper covers has been interrupted. It is finished here, parked, so later stops
 * leave it alone and its timeout starts again at most once. The program's own signals still end it.
 */
static void finish_call(void *argument)
{
    const struct interruption *interruption = argument;
    ucontext_t *frame = interruption->frame;
    struct os_interrupted_call call = interruption->call;
    uint32_t handlers = safepoint_handlers_run();
    struct timespec left;
    if (!interruption->was_parked)
        wait_began = 0;
    else if (wait_began)
        shorten_timeout(&call, &left);
    long result = -EINTR;
    const long *with = call.arguments;
    os_set_signal_mask(frame->uc_sigmask.__val[0]);
    if (kernel_can_resume(call.number) && handlers == safepoint_handlers_run())
        result = os_syscall(SYS_restart_syscall);
    if (result == -EINTR && can_repeat(&call) && handlers == safepoint_handlers_run())
        result = os_syscall6(call.number, with[0], with[1], with[2], with[3], with[4], with[5]);
    os_set_signal_mask(OS_ALL_SIGNALS);
    os_set_call_result(frame, result);
}

static long finish_interrupted_call(void *argument)
{
    struct interruption *interruption = argument;
    if (os_find_interrupted_call(interruption->frame, &interruption->call))
        thread_run_with_room(interruption->frame, finish_call, interruption);
    return 0;
}

static void on_stop_signal(int number, siginfo_t *info, void *frame)
{
    if (info->si_code != SI_QUEUE) {
        if (libc_handler)
            libc_handler(number, info, frame);
        return;
    }
    struct interruption interruption = { frame,
                                         .was_parked = current_thread && current_thread->parked };
    safepoint_call_was_cut = interruption.was_parked;
    if (value_handler && info->si_int == awaited_value)
        value_handler();
    safepoint_run_parked(&(struct parking){ .frame = frame }, finish_interrupted_call,
                         &interruption);
}

static void remember_if_libcs(const struct os_signal_action *action)
{
    if (action->handler != on_stop_signal && (uintptr_t)action->handler > (uintptr_t)SIG_IGN)
        libc_handler = action->handler;
}

bool stop_signal_install(void)
{
    struct os_signal_action ours = os_action_for(on_stop_signal, SA_RESTART | SA_ONSTACK);
    struct os_signal_action old = { 0 };
    ours.mask &= ~left_unblocked;
    if (os_signal_action(STOP_SIGNAL, NULL, &old) != 0 ||
        (old.handler == on_stop_signal && old.mask == ours.mask))
        return false;
    bool was_ours = old.handler == on_stop_signal;
    remember_if_libcs(&old);
    /* glibc may have come in between. */
    if (os_signal_action(STOP_SIGNAL, &ours, &old) == 0)
        remember_if_libcs(&old);
    return !was_ours || old.handler != on_stop_signal;
}

/* The kernel drops an ignored signal only if its target does not block it. Otherwise it wakes
 * another thread, whose wait may then fail with EINTR. */
void stop_signal_spare_ignored(bool during_stop)
{
    const os_signal_set by_default = OS_SIGNAL_BIT(SIGCHLD) | OS_SIGNAL_BIT(SIGCONT) |
                                     OS_SIGNAL_BIT(SIGURG) | OS_SIGNAL_BIT(SIGWINCH);
    os_signal_set ignored = NEVER_BLOCKED;
    if (__libc_single_threaded)
        return;
    for (int number = 1; during_stop && number < __SIGRTMIN; number++) {
        struct os_signal_action action = { 0 };
        if (os_signal_action(number, NULL, &action) == 0 &&
            (action.handler ? (uintptr_t)action.handler == (uintptr_t)SIG_IGN
                            : by_default & OS_SIGNAL_BIT(number)))
            ignored |= OS_SIGNAL_BIT(number);
    }
    left_unblocked = ignored;
    stop_signal_install();
}

void stop_signal_ignore(void)
{
    union {
        sighandler_t plain;
        os_signal_handler *full;
    } ignore = { SIG_IGN };
    stop_signal_install(); /* which remembers the handler that glibc may have put there */
    os_signal_action(STOP_SIGNAL, &(struct os_signal_action){ .handler = ignore.full }, NULL);
}

void stop_signal_on_value(int value, void (*handler)(void))
{
    awaited_value = value;
    value_handler = handler;
}

void stop_signal_unblock(void)
{
    os_signal_set only = OS_SIGNAL_BIT(STOP_SIGNAL);
    os_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &only, NULL, sizeof only);
}

long stop_signal_send(uint32_t tid)
{
    /* glibc's handler ignores a signal with this code. */
    siginfo_t info = { .si_signo = STOP_SIGNAL, .si_code = SI_QUEUE };
    return os_syscall(SYS_rt_tgsigqueueinfo, os_syscall(SYS_getpid), tid, STOP_SIGNAL, &info);
}
