#include "os/faults.h"

#include "base/arena.h"
#include "os/cpu.h"
#include "os/signals.h"

#include <stdatomic.h>

static const int fault_signals[] = { SIGSEGV, SIGBUS };
enum { FAULT_SIGNALS = sizeof fault_signals / sizeof *fault_signals };

static _Thread_local volatile bool catching, faulted;
static _Atomic os_signal_set sent_meanwhile;

/* A parked thread's own fault repeats until the program's handler is back. */
static void on_fault(int number, siginfo_t *info, void *frame)
{
    (void)frame;
    if (info->si_code <= 0) {
        sent_meanwhile |= OS_SIGNAL_BIT(number);
    } else if (catching) {
        faulted = true;
        os_swap_key_rights(0);
        arena_abandon();
    }
}

bool os_catch_faults(void (*work)(void *), void *argument)
{
    struct os_signal_action ours = os_action_for(on_fault, SA_NODEFER | SA_RESTART),
                            old[FAULT_SIGNALS];
    ours.mask = ~(OS_SIGNAL_BIT(SIGSEGV) | OS_SIGNAL_BIT(SIGBUS));
    for (size_t i = 0; i < FAULT_SIGNALS; i++)
        os_signal_action(fault_signals[i], &ours, &old[i]);
    catching = true;
    faulted = false;
    os_signal_set mask = os_set_signal_mask(ours.mask);
    bool finished = arena_try(work, argument);
    os_set_signal_mask(mask);
    catching = false;
    for (size_t i = 0; i < FAULT_SIGNALS; i++)
        os_signal_action(fault_signals[i], &old[i], NULL);
    os_signal_set sent = atomic_exchange(&sent_meanwhile, 0);
    for (size_t i = 0; i < FAULT_SIGNALS; i++)
        if (sent & OS_SIGNAL_BIT(fault_signals[i]))
            os_syscall(SYS_kill, os_syscall(SYS_getpid), fault_signals[i]);
    if (!finished && !faulted)
        arena_abandon();
    return faulted;
}
