/* Checks a running process when `bilge inspect` asks, or each time that --every comes round.
 * No thread exists until one of them does. */
#ifndef BILGE_DELIVERY_INSPECTION_H
#define BILGE_DELIVERY_INSPECTION_H

#include "collect/check.h"

/* Context: the library's constructor; the second also a forked child, once it is adopted. */
void inspection_start(void);
void inspection_start_clock(void);

/* Bracket background_step_aside and background_step_back. The first returns whether a check is
 * under way, which is not worth waiting for. Context: a thread of the program. */
bool inspection_step_aside(void);
void inspection_step_back(void);

/* What makes the last report as full as those that --every has written, or NULL.
 * Context: anywhere. */
const struct profile_request *inspection_final_profile(void);

#endif
