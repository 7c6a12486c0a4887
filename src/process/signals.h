/* The program's signal handlers run through bilge, so that a parked thread leaves that state first,
 * and signals that would quietly end the process are caught for a last check. The program sees
 * neither. Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_PROCESS_SIGNALS_H
#define BILGE_PROCESS_SIGNALS_H

#include "os/signals.h"

/* Context: the constructor, and a forked child. */
void signals_start(long pid);

/* Had the signal been left to the kernel, and ended this process, kill would not have returned. */
void signals_after_kill(pid_t target, int number);

/* Leaves fatal signals to the kernel again. */
void signals_stop_catching(void);

/* Each does what `real`, libc's function of that kind, would have done. */
int signals_set_action(int (*real)(int, const struct sigaction *, struct sigaction *), int number,
                       const struct sigaction *action, struct sigaction *old);
sighandler_t signals_set_handler(sighandler_t (*real)(int, sighandler_t), int number,
                                 sighandler_t handler, bool once);

/* The rt_sigaction system call. Returns 0 or -errno. */
long signals_set_raw_action(int number, const struct os_signal_action *action,
                            struct os_signal_action *old, long set_size);

#endif
