/* Where resident memory is, and how it and each site stood at earlier studies.
 * Context: a worker of the thread whose turn it is, inside arena_try. */
#ifndef BILGE_COLLECT_SURVEY_H
#define BILGE_COLLECT_SURVEY_H

#include "leak/study.h"

struct surveys {
    struct record_sample list[RECORD_MAX_SAMPLES];
    size_t count;
    /* For each site of the latest study, one for each survey. */
    const struct record_amount *history;
};

/* Adds this moment. The result lasts until the next call. */
const struct surveys *survey_take(const struct study *study, uint64_t lost_bytes, uint64_t pause_ns,
                                  struct arena *scratch);

/* After every arena has been released. */
void survey_after_fork(void);

#endif
