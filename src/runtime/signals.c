#include "runtime/signals.h"

#include "os/signals.h"
#include "runtime/ending.h"
#include "runtime/process.h"
#include "world/safepoint.h"
#include "world/stop_signal.h"

/* Those that end a process without a core dump. A crash is left alone. */
static const os_signal_set quietly_fatal =
    OS_SIGNAL_BIT(SIGHUP) | OS_SIGNAL_BIT(SIGINT) | OS_SIGNAL_BIT(SIGTERM) |
    OS_SIGNAL_BIT(SIGPIPE) | OS_SIGNAL_BIT(SIGALRM) | OS_SIGNAL_BIT(SIGUSR1) |
    OS_SIGNAL_BIT(SIGUSR2) | OS_SIGNAL_BIT(SIGVTALRM) | OS_SIGNAL_BIT(SIGPROF) |
    OS_SIGNAL_BIT(SIGIO) | OS_SIGNAL_BIT(SIGPWR);

/* The kernel passes all three arguments to either kind of handler, so only the address is swapped;
 * the flags and the mask are the program's own. */
union handler {
    sighandler_t plain;
    os_signal_handler *full;
};

static os_signal_handler *_Atomic handlers[NSIG];
static bool catching_fatal;

static void on_signal(int number, siginfo_t *info, void *frame)
{
    safepoint_run_handler(handlers[number], number, info, frame);
}

static void on_fatal_signal(int number, siginfo_t *info, void *frame)
{
    (void)info;
    os_set_signal_mask(OS_ALL_SIGNALS);
    ending_by_signal(number, frame);
}

/* What to install for the program. A vfork child has its own actions, but its parent's table. */
static union handler substitute(int number, union handler wanted)
{
    if (wanted.plain == SIG_IGN || wanted.plain == SIG_ERR || wanted.plain == SIG_HOLD ||
        wanted.full == on_signal || wanted.full == on_fatal_signal || process_is_vfork_child())
        return wanted;
    if (wanted.plain == SIG_DFL)
        return catching_fatal && quietly_fatal & OS_SIGNAL_BIT(number)
                   ? (union handler){ .full = on_fatal_signal }
                   : wanted;
    handlers[number] = wanted.full;
    return (union handler){ .full = on_signal };
}

static union handler disguise(union handler installed, os_signal_handler *programs)
{
    if (installed.full == on_fatal_signal)
        return (union handler){ SIG_DFL };
    return installed.full == on_signal ? (union handler){ .full = programs } : installed;
}

int signals_set_action(int (*real)(int, const struct sigaction *, struct sigaction *), int number,
                       const struct sigaction *action, struct sigaction *old)
{
    if (number <= 0 || number >= NSIG)
        return real(number, action, old);
    os_signal_handler *before = handlers[number];
    struct sigaction changed;
    if (action) {
        changed = *action;
        changed.sa_handler = substitute(number, (union handler){ action->sa_handler }).plain;
        /* A set that was filled by memset would block the stop. */
        changed.sa_mask.__val[0] &= ~OS_SIGNAL_BIT(STOP_SIGNAL);
    }
    int result = real(number, action ? &changed : NULL, old);
    if (result != 0 || !old)
        return result;
    /* As signals_start left it; libc never installs that restorer. */
    if (old->sa_restorer == os_signal_return)
        *old = (struct sigaction){ 0 };
    old->sa_handler = disguise((union handler){ old->sa_handler }, before).plain;
    return 0;
}

sighandler_t signals_set_handler(sighandler_t (*real)(int, sighandler_t), int number,
                                 sighandler_t handler)
{
    if (number <= 0 || number >= NSIG)
        return real(number, handler);
    os_signal_handler *before = handlers[number];
    sighandler_t old = real(number, substitute(number, (union handler){ handler }).plain);
    return disguise((union handler){ old }, before).plain;
}

void signals_start(void)
{
    /* Catching what the kernel ignores for the first process would interrupt its calls. */
    catching_fatal = os_syscall(SYS_getpid) != 1;
    struct os_signal_action ours = os_action_for(on_fatal_signal, SA_ONSTACK | SA_RESTART),
                            old = { 0 };
    for (int number = 1; catching_fatal && number < NSIG; number++)
        if (quietly_fatal & OS_SIGNAL_BIT(number) && os_signal_action(number, NULL, &old) == 0 &&
            !old.handler)
            os_signal_action(number, &ours, NULL);
}
