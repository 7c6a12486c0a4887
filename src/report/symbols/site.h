/* Picks the place in a stack that a finding is marked at. */
#ifndef BILGE_REPORT_SYMBOLS_SITE_H
#define BILGE_REPORT_SYMBOLS_SITE_H

#include "report/model/model.h"

/* Sets and returns the site, or NULL for a stack without frames. Each frame has its places. */
struct place *choose_site(struct stack *stack, const struct report_settings *settings);

#endif
