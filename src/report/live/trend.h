/* Tells a site that keeps rising from one that is steady, or that filled and levelled off. */
#ifndef BILGE_REPORT_LIVE_TREND_H
#define BILGE_REPORT_LIVE_TREND_H

#include "record/format.h"

#include <stddef.h>

enum trend { TREND_STEADY, TREND_LEVELLED, TREND_RISING };

struct reading {
    uint64_t taken_ns;
    struct record_amount amount;
};

/* Two readings at least, oldest first. `young_blocks` of the last were born since the one before.
 */
enum trend trend_of(const struct reading *readings, size_t count, uint64_t young_blocks);

#endif
