/* The program's signal handlers run through bilge, so that a parked thread leaves that state first,
 * and signals that would quietly end the process are caught for a last check. The program sees
 * neither. Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_RUNTIME_SIGNALS_H
#define BILGE_RUNTIME_SIGNALS_H

#include <signal.h>

/* Context: the constructor. */
void signals_start(void);

/* Each does what `real`, libc's function of that kind, would have done. */
int signals_set_action(int (*real)(int, const struct sigaction *, struct sigaction *), int number,
                       const struct sigaction *action, struct sigaction *old);
sighandler_t signals_set_handler(sighandler_t (*real)(int, sighandler_t), int number,
                                 sighandler_t handler);

#endif
