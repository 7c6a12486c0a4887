/* Makes the launcher stand in for its child: signals go down, and stops come up.
 *
 * The two share a process group, so a signal to the group has reached the child already, and must
 * not reach it twice. The kernel does not say how a signal was addressed, so a third member of the
 * group, the sentinel, is asked whether it got the signal too. */
#ifndef BILGE_TOOLS_LAUNCH_RELAY_H
#define BILGE_TOOLS_LAUNCH_RELAY_H

#include "report/support/failure.h"

#include <signal.h>

struct relay {
    int signals; /* readable when relay_step has work */
    pid_t child, sentinel;
    int to_sentinel;
    sigset_t inherited_mask;
    struct sigaction inherited_sigchld;
};

/* Before the child is forked: holds every signal for the relay. */
bool relay_open(struct relay *relay, struct failure *failure);

/* In the child: puts back what the launcher inherited. */
void relay_restore(const struct relay *relay);

void relay_begin(struct relay *relay, pid_t child);

/* Deals with the pending signals. Returns whether the child has ended, and then how. */
bool relay_step(struct relay *relay, int *wait_status);

/* Once the child has ended: a pending signal that asks the launcher itself to end, or 0. */
int relay_pending_interrupt(const struct relay *relay);

/* Afterwards a new interrupt ends the launcher itself. */
void relay_close(struct relay *relay);

#endif
