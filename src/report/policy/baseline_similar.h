/* Entries whose chains are close to a sighting's, and how they differ. */
#ifndef BILGE_REPORT_POLICY_BASELINE_SIMILAR_H
#define BILGE_REPORT_POLICY_BASELINE_SIMILAR_H

#include "report/policy/baseline.h"

/* Bounds the work for one sighting. An entry that is missed makes a leak new, never known. */
enum { MAX_NEIGHBOURS = 64 };

/* An entry that could be the sighting's chain, as another build or version would show it. */
struct lookalike {
    struct baseline_entry *entry;
    bool needs_same_size; /* the names alone are weak evidence */
    const char *old_name, *new_name;
};

struct neighbours {
    struct lookalike *lookalikes;
    size_t count;
    const struct baseline_entry *nearest; /* or NULL */
};

struct neighbours baseline_neighbours(struct baseline *baseline, struct pool *scratch,
                                      const struct sighting *sighting,
                                      const struct program_names *names);

/* "line 7 has merge < load where this has echo" */
const char *baseline_difference(struct pool *pool, const struct baseline_entry *entry,
                                const struct chain *chain);

static inline uint64_t block_size(struct record_amount amount)
{
    return amount.blocks ? amount.bytes / amount.blocks : 0;
}

#endif
