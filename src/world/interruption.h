/* A system call that the stop signal has made fail with EINTR is finished in the handler, parked:
 * so later stops leave it alone, and its timeout starts again at most once. The program's own
 * signals still end it. Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_WORLD_INTERRUPTION_H
#define BILGE_WORLD_INTERRUPTION_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* os_now() through libc, which needs no system call for it. */
uint64_t interruption_now(void);

/* Before a parked call with a timeout that would start afresh if the signal landed in it. */
void interruption_note_wait(void);

/* Waits out any stop, and finishes the call that the frame is at, if any.
 * Context: the stop signal's handler. */
void interruption_absorb(ucontext_t *frame);

/* For one of the program's signals, which may have landed in a call that is being finished. If so,
 * returns the stop signal's frame, which now has that call's result: the handler takes it over, as
 * if the stop had never come, and all frames below it are given up. Otherwise returns `frame`,
 * whose call fails if a stop has kept this signal from ending it. */
ucontext_t *interruption_give_way(ucontext_t *frame, int number);

#endif
