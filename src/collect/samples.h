/* Where resident memory is, and how it and each site stood at earlier live profiles.
 * Context: a worker of the collector lock's holder, inside arena_try. */
#ifndef BILGE_COLLECT_SAMPLES_H
#define BILGE_COLLECT_SAMPLES_H

#include "leak/profile.h"

struct memory_samples {
    struct record_sample list[RECORD_MAX_SAMPLES];
    size_t count;
    /* For each site of the latest profile, one for each sample. */
    const struct record_amount *history;
};

/* Adds this moment. The result lasts until the next call. */
const struct memory_samples *samples_take(const struct live_profile *profile, uint64_t lost_bytes,
                                          uint64_t pause_ns, struct arena *scratch);

#endif
