/* The live heap of a process that was profiled. It is part of the model, and lives in its pool. */
#ifndef BILGE_REPORT_MODEL_LIVE_HEAP_H
#define BILGE_REPORT_MODEL_LIVE_HEAP_H

#include "report/model/model.h"

struct link {
    struct record_link about;
    struct stack *stack;   /* of a block */
    struct module *module; /* of a global */
    const char *name;      /* "struct client.next" or "server.clients", where it is known */
    const char *file;      /* that defines the global */
};

struct path {
    struct link *links;
    size_t count;
};

struct live_site {
    enum record_kind resource; /* zero for blocks */
    uint64_t pinned_bytes;
    struct stack *stack;
    struct record_amount amount, retained;
    uint64_t generations[RECORD_GENERATIONS];
    struct path path;
    struct record_amount *history; /* one for each sample */
};

struct live_blocks {
    struct record_live about;
    struct stack *stack;
};

struct live_cycle {
    struct record_live_cycle about;
    struct path loop;
};

struct live_heap {
    struct record_live_profile about;
    struct path why, referrers;
    struct record_sample *samples; /* one at least */
    size_t sample_count;
    struct live_site *sites;
    size_t site_count;
    struct live_blocks *blocks;
    size_t blocks_count;
    struct live_cycle *cycles; /* largest first */
    size_t cycle_count;
};

static inline const struct record_sample *live_heap_now(const struct live_heap *heap)
{
    return &heap->samples[heap->sample_count - 1];
}

#endif
