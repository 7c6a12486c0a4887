/* What is known of each place that loses memory. A site is the innermost few frames of a stack.
 * Context: inside arena_try. */
#ifndef BILGE_RECLAIM_SITES_H
#define BILGE_RECLAIM_SITES_H

#include "backtrace/depot.h"
#include "base/map.h"
#include "base/vector.h"

enum { SITE_FRAMES = 4, SITE_COLLECTIONS = 3, SITE_BYTES = 1 << 20 };

struct loss_site {
    uint64_t key;
    stack_id stack;        /* one of its stacks */
    uint32_t collections;  /* in which it lost new blocks */
    uint64_t misuses;      /* lost blocks that were then freed, resized or written */
    uint64_t late_misuses; /* in a dry run, those of them that --discard would have freed */
    bool keeps_losing;     /* it has reached SITE_COLLECTIONS and SITE_BYTES */
    bool lost_more;        /* in this collection */
    uint64_t bytes;        /* lost in this collection, with what those blocks own */
};

struct loss_sites {
    struct site_list VECTOR_OF(struct loss_site) list;
    struct map by_key, by_stack;
};

/* Starts a collection's table from the last one's, which may be all zero. */
void sites_init(struct loss_sites *sites, struct arena *arena, const struct loss_sites *earlier);

/* Valid until the next call. It allocates only for a stack that is new to this table. */
struct loss_site *sites_get(struct loss_sites *sites, stack_id stack);

/* Sets `keeps_losing` where it has been earned. */
void sites_judge(struct loss_sites *sites);

#endif
