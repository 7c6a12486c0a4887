#include "world/stop_signal.h"

#include "os/signals.h"
#include "world/interruption.h"
#include "world/safepoint.h"

#include <errno.h>

#define NEVER_BLOCKED (OS_SIGNAL_BIT(SIGKILL) | OS_SIGNAL_BIT(SIGSTOP))

static os_signal_handler *_Atomic libc_handler;
static _Atomic os_signal_set left_unblocked = NEVER_BLOCKED; /* in the handler */
static void (*value_handler)(void);
static int awaited_value;

bool stop_signal_follows_libc;

static void on_stop_signal(int number, siginfo_t *info, void *frame)
{
    if (info->si_code != SI_QUEUE) {
        if (libc_handler)
            libc_handler(number, info, frame);
        return;
    }
    safepoint_call_was_cut = current_thread && current_thread->parked;
    if (value_handler && info->si_int == awaited_value)
        value_handler();
    interruption_absorb(frame);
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
