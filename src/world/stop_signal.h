/* The signal that stops a running thread. It is the one that glibc keeps for setuid, so programs
 * can neither block it nor take it over; glibc's own uses are passed on. Context: anywhere. */
#ifndef BILGE_WORLD_STOP_SIGNAL_H
#define BILGE_WORLD_STOP_SIGNAL_H

#include <stdbool.h>
#include <stdint.h>

enum { STOP_SIGNAL = 33 };

/* glibc replaces the handler when it starts its first thread, so call this again before each use.
 * Returns whether it had to be installed. */
bool stop_signal_install(void);

/* Calls `handler`, in the signal's handler, whenever the signal carries this value. */
void stop_signal_on_value(int value, void (*handler)(void));

/* Returns 0 or -errno. */
long stop_signal_send(uint32_t tid);

#endif
