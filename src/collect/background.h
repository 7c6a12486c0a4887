/* The background thread, which drives the collections that growth calls for and sweeps after them.
 * It exists only while it has work, or a large heap to watch for idleness and pressure.
 * Context: a thread of the program, inside malloc too. */
#ifndef BILGE_COLLECT_BACKGROUND_H
#define BILGE_COLLECT_BACKGROUND_H

#include <stdbool.h>

/* Follows the pace: may start a collection, and may wait for it for a bounded time. */
void background_keep_pace(void);

/* Only starts the thread, if the heap has become large enough to watch. */
void background_keep_watch(void);

/* Between these two the process has no thread of bilge's, as unshare and setns need, and none that
 * could keep a privilege that the program gives up. Calls nest. An urgent one drops a running
 * collection instead of waiting for it. */
void background_step_aside(bool urgent);
void background_step_back(void);

#endif
