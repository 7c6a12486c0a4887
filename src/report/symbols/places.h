/* The functions, inlined ones too, that a return address lies in. */
#ifndef BILGE_REPORT_SYMBOLS_PLACES_H
#define BILGE_REPORT_SYMBOLS_PLACES_H

#include "report/symbols/debug_info.h"
#include "report/symbols/sources.h"

/* Gives the frame at least one place. `info` may be NULL. */
void find_places(struct pool *pool, struct sources *sources, struct debug_info *info,
                 struct frame *frame);

#endif
