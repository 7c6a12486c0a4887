/* One thread at a time drives the collector. This lock comes before all others, except that a
 * signal handler may ask for it inside malloc: so its holder never waits for jemalloc.
 * Context: anywhere; a thread of the program waits parked. */
#ifndef BILGE_COLLECT_TURN_H
#define BILGE_COLLECT_TURN_H

#include <stdbool.h>

/* False if the caller has it already, as in a signal handler during exec. An urgent caller makes
 * the holder give up its snapshot. */
bool turn_take(bool urgent);
void turn_give(void);

bool turn_is_wanted_urgently(void);

void turn_after_fork(void);

#endif
