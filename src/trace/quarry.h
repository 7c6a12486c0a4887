/* What is being followed: one block or, for a cycle, all of the cycle's blocks as one. */
#ifndef BILGE_TRACE_QUARRY_H
#define BILGE_TRACE_QUARRY_H

#include "trace/blocks.h"

/* Sorted. */
struct labels {
    block_label *items;
    size_t count;
};

struct quarry {
    struct subject *subject;
    struct heap_block block;
    block_label label;
    uint64_t handle;     /* the pointer that the program uses, which may lie past a header */
    bool is_stream;      /* libc lists every open one, which does not keep it from being lost */
    struct labels cycle; /* empty unless an earlier run has found one */
    /* The blocks that quarry_gather found, in order of address. */
    struct heap_block *parts;
    size_t part_count;
};

/* Whether a word that holds this value leads to it. */
bool quarry_is_at(struct quarry *quarry, uint64_t value);

/* The same, quicker, for the parts that existed at the last quarry_gather. */
bool quarry_has_part_at(const struct quarry *quarry, uint64_t value);
void quarry_gather(struct quarry *quarry);

/* The address in a word, less any tag in its upper bits. */
static inline uint64_t untagged(uint64_t value)
{
    return value << 16 >> 16;
}

bool quarry_was_freed(struct quarry *quarry);

/* The blocks that lie on a loop with it; empty if there is no other, or they are too many. */
struct labels quarry_find_cycle(struct quarry *quarry);

void quarry_free(struct quarry *quarry);

#endif
