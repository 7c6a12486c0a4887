/* The signal that stops a running thread. It is the one that glibc keeps for setuid, so programs
 * can neither block it nor take it over; glibc's own uses are passed on. Context: anywhere. */
#ifndef BILGE_WORLD_STOP_SIGNAL_H
#define BILGE_WORLD_STOP_SIGNAL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/single_threaded.h>

enum { STOP_SIGNAL = 33 };

/* glibc replaces the handler when it starts its first thread, so call this again before each use.
 * Returns whether it had to be installed. */
bool stop_signal_install(void);

/* Brackets a stop, during which the handler does not block the signals that are being ignored. */
void stop_signal_spare_ignored(bool during_stop);

/* Until it is installed again; that lasts across exec. */
void stop_signal_ignore(void);

extern bool stop_signal_follows_libc __attribute__((visibility("hidden")));

/* For calloc, which glibc calls just after it has taken the handler, whatever the thread is for. */
static inline void stop_signal_follow_libc(void)
{
    if (__builtin_expect(!stop_signal_follows_libc && !__libc_single_threaded, 0)) {
        stop_signal_follows_libc = true;
        stop_signal_install();
    }
}

/* Calls `handler`, in the signal's handler, whenever the signal carries this value. */
void stop_signal_on_value(int value, void (*handler)(void));

/* For the calling thread, which may have inherited a mask that libc did not make. */
void stop_signal_unblock(void);

/* Returns 0 or -errno. */
long stop_signal_send(uint32_t tid);

#endif
