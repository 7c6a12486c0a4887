/* Every way to install a signal handler or a signal stack. */
#include "process/signals.h"
#include "interpose.h"
#include "world/thread.h"

#include <pthread.h>
#include <setjmp.h>

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return signals_set_action(REAL(sigaction), number, action, old);
}

EXPORT_ALIAS(__sigaction, sigaction);

#define SETS_HANDLER(name, once)                                                                   \
    sighandler_t set_by_##name(int number, sighandler_t handler) __asm__(#name);                   \
    EXPORT sighandler_t set_by_##name(int number, sighandler_t handler)                            \
    {                                                                                              \
        return signals_set_handler(NEXT_NAMED(__typeof__(&set_by_##name), #name), number, handler, \
                                   once);                                                          \
    }

SETS_HANDLER(signal, false)
SETS_HANDLER(bsd_signal, false)
SETS_HANDLER(ssignal, false)
SETS_HANDLER(sysv_signal, true)
SETS_HANDLER(__sysv_signal, true)
SETS_HANDLER(sigset, false)

EXPORT int raise(int number)
{
    return signals_send(REAL(raise), true, number, number, 0, 0);
}

EXPORT int kill(pid_t target, int number)
{
    return signals_send(REAL(kill), signals_reach_caller(target), number, target, number, 0);
}

EXPORT int killpg(pid_t group, int number)
{
    return signals_send(REAL(killpg), group >= 0 && signals_reach_caller(-group), number, group,
                        number, 0);
}

EXPORT int pthread_kill(pthread_t thread, int number)
{
    return signals_send(REAL(pthread_kill), thread == pthread_self(), number, (long)thread, number,
                        0);
}

VERSIONED int old_thread_kill(pthread_t thread, int number)
{
    return signals_send(REAL_OLDEST(pthread_kill), thread == pthread_self(), number, (long)thread,
                        number, 0);
}

EXPORT_VERSION(pthread_kill, "GLIBC_2.2.5", old_thread_kill);

void checked_jump(sigjmp_buf place, int value) __asm__("__longjmp_chk");

/* libc lets only a handler on a signal stack jump to a lower address, and asks the kernel. */
EXPORT void checked_jump(sigjmp_buf place, int value)
{
    bool on_signal_stack = current_thread && signal_stack_is_in_use(&current_thread->signal_stack);
    (on_signal_stack ? NEXT_NAMED(__typeof__(&checked_jump), "siglongjmp")
                     : NEXT_NAMED(__typeof__(&checked_jump), "__longjmp_chk"))(place, value);
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    return thread_signal_stack(REAL(sigaltstack), stack, old);
}
