/* The program's signal handlers run through bilge, so that a parked thread leaves that state first,
 * and signals that would quietly end the process are caught for a last check. The program sees
 * neither. Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_PROCESS_SIGNALS_H
#define BILGE_PROCESS_SIGNALS_H

#include "os/signals.h"
#include "os/wipe.h"

/* Context: the constructor, and a forked child. */
void signals_start(long pid);

/* Whether the caller would die at once if it got this signal; and whether kill would send it one.
 */
bool signals_would_end_caller(int number);
bool signals_reach_caller(pid_t target);

typedef int signal_sender(long, long, long);

/* Makes the call of libc by which the program ends itself. The caller is parked, so that dead
 * registers and libc's frames hide no leak, and does not run on while another thread takes the
 * signal. */
int signals_send_fatal(signal_sender *send, long first, long second, long third);

/* Any other call becomes a jump, and so leaves no frame in a handler's backtrace. */
static inline int signals_send(void *real, bool to_self, int number, long first, long second,
                               long third)
{
    if (to_self && signals_would_end_caller(number))
        return signals_send_fatal(real, first, second, third);
    /* A handler may exit, with the signal's frame among the roots. */
    if (to_self)
        os_wipe_for_signal(number);
    return ((signal_sender *)real)(first, second, third);
}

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

/* Before signals_start: a crash may then get a report too. */
void signals_catch_crashes(void);

#endif
