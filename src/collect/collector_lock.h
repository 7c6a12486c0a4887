/* One thread at a time drives the collector. This lock comes before all others, except that a
 * signal handler may ask for it inside malloc: so its holder never waits for jemalloc.
 * Context: anywhere; a thread of the program waits parked. */
#ifndef BILGE_COLLECT_COLLECTOR_LOCK_H
#define BILGE_COLLECT_COLLECTOR_LOCK_H

#include <stdbool.h>

/* False if the caller has it already, as in a signal handler during exec. An urgent caller makes
 * the holder give up its snapshot. */
bool collector_lock_acquire(bool urgent);
void collector_lock_release(void);

bool collector_lock_is_mine(void);
bool collector_lock_is_wanted_urgently(void);

#endif
