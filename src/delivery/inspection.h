/* Checks a running process when `bilge inspect` asks, or each time that --every comes round.
 * No thread exists until one of them does. */
#ifndef BILGE_DELIVERY_INSPECTION_H
#define BILGE_DELIVERY_INSPECTION_H

#include "collect/cycle.h"

/* Context: the library's constructor, and a forked child once its collector is ready. */
void control_start(void);
void control_after_fork(void);

/* Bracket background_step_aside and background_step_back. The first returns whether a check is
 * under way, which is not worth waiting for. Context: a thread of the program. */
bool control_step_aside(void);
void control_step_back(void);

/* Makes the last report as full as those that --every has written. Context: anywhere. */
void control_complete_ending(struct ending *ending);

#endif
