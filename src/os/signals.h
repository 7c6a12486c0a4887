/* Signal masks and actions as the kernel has them, libc's own signals included. Context: anywhere.
 */
#ifndef BILGE_OS_SIGNALS_H
#define BILGE_OS_SIGNALS_H

#include "os/syscall.h"

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t os_signal_set;
typedef void os_signal_handler(int, siginfo_t *, void *);

#define OS_ALL_SIGNALS UINT64_MAX
#define OS_SIGNAL_BIT(number) ((os_signal_set)1 << ((number)-1))

enum { OS_SA_RESTORER = 0x04000000, OS_SS_AUTODISARM = INT32_MIN };

struct os_signal_action {
    os_signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    os_signal_set mask;
};

/* Returns the mask that was in force. */
static inline os_signal_set os_set_signal_mask(os_signal_set mask)
{
    os_signal_set old = 0;
    os_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
    return old;
}

static inline long os_signal_action(int number, const struct os_signal_action *action,
                                    struct os_signal_action *old)
{
    return os_syscall(SYS_rt_sigaction, number, action, old, sizeof(os_signal_set));
}

static inline void os_die_of(int number)
{
    os_signal_action(number, &(struct os_signal_action){ 0 }, NULL);
    os_syscall(SYS_tgkill, os_syscall(SYS_getpid), os_syscall(SYS_gettid), number);
    os_set_signal_mask(~OS_SIGNAL_BIT(number));
}

/* Debuggers know a signal frame by this name. */
void os_signal_return(void) __asm__("__restore_rt");

/* The handler runs with every signal blocked. */
static inline struct os_signal_action os_action_for(os_signal_handler *handler, unsigned long flags)
{
    return (struct os_signal_action){ handler, flags | SA_SIGINFO | OS_SA_RESTORER,
                                      os_signal_return, OS_ALL_SIGNALS };
}

#endif
