#include "process/signals.h"

#include "os/signals.h"
#include "os/symbols.h"
#include "process/ending.h"
#include "process/process.h"
#include "world/interruption.h"
#include "world/safepoint.h"
#include "world/stop_signal.h"

#include <dlfcn.h>
#include <sys/single_threaded.h>

static const os_signal_set crashes = OS_SIGNAL_BIT(SIGSEGV) | OS_SIGNAL_BIT(SIGBUS) |
                                     OS_SIGNAL_BIT(SIGILL) | OS_SIGNAL_BIT(SIGFPE) |
                                     OS_SIGNAL_BIT(SIGABRT);

/* Those that end a process without a core dump. A crash is left alone unless bilge reclaims. */
static os_signal_set caught =
    OS_SIGNAL_BIT(SIGHUP) | OS_SIGNAL_BIT(SIGINT) | OS_SIGNAL_BIT(SIGTERM) |
    OS_SIGNAL_BIT(SIGPIPE) | OS_SIGNAL_BIT(SIGALRM) | OS_SIGNAL_BIT(SIGUSR1) |
    OS_SIGNAL_BIT(SIGUSR2) | OS_SIGNAL_BIT(SIGVTALRM) | OS_SIGNAL_BIT(SIGPROF) |
    OS_SIGNAL_BIT(SIGIO) | OS_SIGNAL_BIT(SIGPWR) | OS_SIGNAL_BIT(SIGSTKFLT) |
    OS_ALL_SIGNALS << STOP_SIGNAL; /* the real-time ones, past those that glibc keeps */

/* The kernel passes all three arguments to either kind of handler, so only the address is swapped;
 * the flags and the mask are the program's own. */
union handler {
    sighandler_t plain;
    os_signal_handler *full;
};

static os_signal_handler *_Atomic handlers[NSIG];
static _Atomic unsigned handler_flags[NSIG];
static _Atomic bool looks_like_gos[NSIG];
static bool catching_fatal;

static void end_if_dropped(int number, const siginfo_t *info, const ucontext_t *frame)
{
    uintptr_t address = (uintptr_t)info->si_addr;
    if (number == SIGSEGV && info->si_code == SEGV_MAPERR)
        ending_if_dropped((struct range){ address, address + 1 }, frame);
}

static void on_fatal_signal(int number, siginfo_t *info, void *frame)
{
    os_set_signal_mask(OS_ALL_SIGNALS);
    end_if_dropped(number, info, frame);
    if (!(crashes & OS_SIGNAL_BIT(number)) || ending_may_be_bilges_doing()) {
        ending_by_signal(number, frame);
        return;
    }
    /* It strikes again once the handler has returned, so the core is that of a native run. */
    os_signal_action(number, &(struct os_signal_action){ 0 }, NULL);
    os_syscall(SYS_rt_tgsigqueueinfo, os_syscall(SYS_getpid), os_syscall(SYS_gettid), number, info);
}

static void catch_if_default(int number)
{
    struct os_signal_action ours = os_action_for(on_fatal_signal, SA_ONSTACK | SA_RESTART),
                            old = { 0 };
    if (catching_fatal && caught & OS_SIGNAL_BIT(number) &&
        os_signal_action(number, NULL, &old) == 0 && !old.handler)
        os_signal_action(number, &ours, NULL);
}

static __attribute__((noinline)) void catch_after_reset(int number)
{
    if (!thread_storage_shared)
        catch_if_default(number);
}

/* Apart, so that its caller has no local whose address is taken, and can end in a jump. */
static __attribute__((noinline)) void restore_mask(os_signal_set mask)
{
    os_set_signal_mask(mask);
}

static struct signal_stack *own_signal_stack(void)
{
    return current_thread && current_thread->signal_stack.registered ? &current_thread->signal_stack
                                                                     : NULL;
}

static bool disarms_signal_stack(void)
{
    return own_signal_stack() && own_signal_stack()->programs.ss_flags & OS_SS_AUTODISARM;
}

static __attribute__((noinline)) void run_and_restore(int number, siginfo_t *info, void *frame)
{
    bool in_exec = process_is_in_exec, disarms = disarms_signal_stack();
    stack_t armed = disarms ? own_signal_stack()->programs : (stack_t){ 0 };
    if (disarms)
        own_signal_stack()->programs = (stack_t){ 0 };
    if (in_exec)
        process_after_failed_exec();
    safepoint_run_handler(handlers[number], number, info, frame);
    if (in_exec)
        process_before_exec();
    if (disarms && own_signal_stack())
        own_signal_stack()->programs = armed;
}

/* Where nothing is left to do afterwards, the handler's backtraces show no frame of bilge's. */
static void run_handler(int number, ucontext_t *frame, struct os_saved_mask mask)
{
    if (handler_flags[number] & SA_RESETHAND)
        catch_after_reset(number);
    if (mask.is_saved)
        restore_mask(mask.signals);
    if (process_is_in_exec || disarms_signal_stack())
        run_and_restore(number, os_signal_info(frame), frame);
    else
        safepoint_run_handler(handlers[number], number, os_signal_info(frame), frame);
}

static bool is_in_go_module(os_signal_handler *handler)
{
    struct dl_find_object found;
    return _dl_find_object((void *)handler, &found) == 0 &&
           symbol_in(found.dlfo_link_map, "crosscall2").module;
}

/* Go takes over the signal stack that the kernel has. Not every Go module can be told by a symbol,
 * but a handler that only looks like Go's has no stack of its own to miss. */
static enum signal_stack_wish wish_of(int number)
{
    const struct signal_stack *stack = own_signal_stack();
    if (looks_like_gos[number] && stack &&
        (!stack->programs.ss_size || is_in_go_module(handlers[number])))
        return SIGNAL_STACK_KERNELS;
    return handler_flags[number] & SA_ONSTACK ? SIGNAL_STACK_WANTED : SIGNAL_STACK_UNWANTED;
}

/* A signal that this one was stacked upon goes first, since its place decides this one's. */
static ucontext_t *place_frame(int number, ucontext_t *frame)
{
    int earlier_number;
    end_if_dropped(number, os_signal_info(frame), frame);
    ucontext_t *earlier = os_find_stacked_signal(frame, &earlier_number);
    if (earlier)
        os_return_to_handler(frame, earlier_number, place_frame(earlier_number, earlier),
                             run_handler);
    return signal_stack_place_frame(own_signal_stack(), interruption_give_way(frame, number),
                                    wish_of(number));
}

static void on_signal(int number, ucontext_t *frame, struct os_saved_mask mask)
{
    os_enter_handler(number, place_frame(number, frame), mask, run_handler);
}

/* What to install for the program. A vfork child has its own actions, but its parent's table. */
static union handler substitute(int number, union handler wanted, unsigned flags,
                                os_signal_set mask)
{
    const unsigned gos_flags = SA_ONSTACK | SA_SIGINFO | SA_RESTART;
    const os_signal_set classic = UINT32_MAX >> 1;
    if (wanted.plain == SIG_IGN || wanted.plain == SIG_ERR || wanted.plain == SIG_HOLD ||
        wanted.full == os_signal_entry || wanted.full == on_fatal_signal ||
        process_is_vfork_child())
        return wanted;
    if (wanted.plain == SIG_DFL)
        return catching_fatal && caught & OS_SIGNAL_BIT(number)
                   ? (union handler){ .full = on_fatal_signal }
                   : wanted;
    handlers[number] = wanted.full;
    handler_flags[number] = flags;
    looks_like_gos[number] = (flags & gos_flags) == gos_flags && (mask & classic) == classic;
    os_signal_hook = on_signal;
    return (union handler){ .full = os_signal_entry };
}

static union handler disguise(union handler installed, os_signal_handler *programs)
{
    if (installed.full == on_fatal_signal)
        return (union handler){ SIG_DFL };
    return installed.full == os_signal_entry ? (union handler){ .full = programs } : installed;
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
        changed.sa_handler = substitute(number, (union handler){ action->sa_handler },
                                        (unsigned)action->sa_flags, action->sa_mask.__val[0])
                                 .plain;
        changed.sa_mask.__val[0] &= ~OS_SIGNAL_BIT(STOP_SIGNAL); /* as after memset */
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
                                 sighandler_t handler, bool once)
{
    if (number <= 0 || number >= NSIG)
        return real(number, handler);
    os_signal_handler *before = handlers[number];
    sighandler_t old = real(
        number, substitute(number, (union handler){ handler }, once ? SA_RESETHAND : 0, 0).plain);
    return disguise((union handler){ old }, before).plain;
}

long signals_set_raw_action(int number, const struct os_signal_action *action,
                            struct os_signal_action *old, long set_size)
{
    bool known = number > 0 && number < NSIG && number != STOP_SIGNAL;
    os_signal_handler *before = known ? handlers[number] : NULL;
    struct os_signal_action changed;
    if (known && action && action->flags & OS_SA_RESTORER) {
        changed = *action;
        changed.handler = substitute(number, (union handler){ .full = action->handler },
                                     (unsigned)action->flags, action->mask)
                              .full;
        changed.mask &= ~OS_SIGNAL_BIT(STOP_SIGNAL);
        action = &changed;
    }
    long result = os_syscall6(SYS_rt_sigaction, number, (long)action, (long)old, set_size, 0, 0);
    if (result != 0 || !old || !known)
        return result;
    if (old->restorer == os_signal_return)
        *old = (struct os_signal_action){ 0 };
    old->handler = disguise((union handler){ .full = old->handler }, before).full;
    return 0;
}

bool signals_would_end_caller(int number)
{
    struct os_signal_action action = { 0 };
    os_signal_set blocked = 0;
    if (!catching_fatal || number <= 0 || number >= NSIG ||
        !(caught & ~crashes & OS_SIGNAL_BIT(number)) || thread_storage_shared)
        return false;
    os_signal_action(number, NULL, &action);
    os_syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
    return action.handler == on_fatal_signal && !(blocked & OS_SIGNAL_BIT(number));
}

bool signals_reach_caller(pid_t target)
{
    return target == 0 || target == os_syscall(SYS_getpid) || target == -os_syscall(SYS_getpgrp);
}

struct sending {
    signal_sender *send;
    long arguments[3];
};

static long send_and_await(void *argument)
{
    const struct sending *sending = argument;
    int result = sending->send(sending->arguments[0], sending->arguments[1], sending->arguments[2]);
    if (result == 0 && !__libc_single_threaded)
        ending_await_signal();
    return result;
}

static long send_below(void *sending, uintptr_t stack_pointer)
{
    return safepoint_run_parked(&(struct parking){ .stack_pointer = stack_pointer }, send_and_await,
                                sending);
}

int signals_send_fatal(signal_sender *send, long first, long second, long third)
{
    return (int)os_call_with_registers_saved(send_below,
                                             &(struct sending){ send, { first, second, third } });
}

static void set_catching(bool wanted)
{
    if (wanted == catching_fatal)
        return;
    catching_fatal = wanted;
    struct os_signal_action old = { 0 };
    for (int number = 1; number < NSIG; number++) {
        if (wanted)
            catch_if_default(number);
        else if (caught & OS_SIGNAL_BIT(number) && os_signal_action(number, NULL, &old) == 0 &&
                 old.handler == on_fatal_signal)
            os_signal_action(number, &(struct os_signal_action){ 0 }, NULL);
    }
}

void signals_catch_crashes(void)
{
    caught |= crashes;
}

void signals_start(long pid)
{
    /* Catching what the kernel ignores for the first process would interrupt its calls. */
    set_catching(pid != 1);
}

void signals_stop_catching(void)
{
    set_catching(false);
}
