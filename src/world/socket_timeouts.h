/* A socket's own timeout (SO_RCVTIMEO, SO_SNDTIMEO) starts afresh when a call is repeated, and the
 * kernel does not say how much was left. So once a program sets one, its parked calls are timed.
 * Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_WORLD_SOCKET_TIMEOUTS_H
#define BILGE_WORLD_SOCKET_TIMEOUTS_H

#include "os/cpu.h"

#include <poll.h>

extern _Atomic bool socket_timeouts_are_used __attribute__((visibility("hidden")));

/* Comes before setsockopt. Context: not a signal handler. */
void socket_timeouts_note_option(int level, int option);

void socket_timeouts_read_clock(void);

static inline void socket_timeouts_note_call(void)
{
    if (__builtin_expect(socket_timeouts_are_used, 0))
        socket_timeouts_read_clock();
}

struct socket_wait {
    struct pollfd poll;
    uint64_t deadline;
    long result_when_late;
};

/* What a parked call that has been interrupted was waiting for, if that was a socket with a
 * timeout. */
bool socket_timeouts_find_wait(const struct os_interrupted_call *call, struct socket_wait *wait);

#endif
