/* What a cycle decides from the frozen heap, and what it then does about it. Shared only by the
 * parts of the collector. Context: the holder of the turn, or its worker or snapshot. */
#ifndef BILGE_COLLECT_VERDICT_H
#define BILGE_COLLECT_VERDICT_H

#include "collect/cycle.h"
#include "leak/explanation.h"
#include "reclaim/held.h"
#include "reclaim/zombies.h"

/* What one cycle finds. It and all that it points to lie in one arena, which a snapshot sends back
 * whole. A collection's is kept until the next one has read it. */
struct verdict {
    struct probation probation;
    struct explanation reclaimed; /* everything that has been swept */
    /* The same with the doomed blocks; for a report, with all that is lost now. */
    struct explanation proposed;
    size_t doomed_count;
    struct held held;
    struct words unheld_zombies;
    struct zombies zombies; /* for a report */
    struct record_amount reachable, lost;
    uint64_t blocks_made, blocks_in_use;
    const struct study *study;
    void *answer; /* to an inquiry */
    struct ranges unfrozen;
    const char *doubt;
    bool needs_retry; /* the snapshot lacked memory that had not been copied */
};

/* A collection, unless it has a report or an inquiry. */
struct cycle {
    struct order order;
    const struct ending *report;
    struct inquiry *inquiry;
    struct arena scratch, *result;
    struct world world;
    struct roots roots;
    struct verdict *verdict;
    const char *failure;
    struct words swept;
    struct cycle_outcome outcome;
};

static inline bool cycle_is_collection(const struct cycle *cycle)
{
    return !cycle->report && !cycle->inquiry;
}

struct history {
    struct arena verdict_arenas[2], arena;
    struct arena *last_arena;
    struct verdict last;
    struct map answers;     /* of the rules, by stack */
    struct ranges unfrozen; /* private memory that a fork does not copy */
    bool avoid_snapshot;    /* once, after one has failed */
    bool any_site;          /* the program has asked for a collection */

    struct arena counted_arena;
    struct found_blocks counted; /* lost at the last count, in order of address */
    size_t swept_uncounted;
};

extern struct history history;

/* Fills in the cycle's verdict. Context: the world stopped or the snapshot, inside arena_try. */
void verdict_reach(struct cycle *cycle);

/* Applies a collection's verdict while the program runs, and fills in its outcome. */
void verdict_apply(struct cycle *cycle);

/* Keeps the history true to a block whose tag the collector has changed. */
void history_retag(struct found_block found, block_tag tag);

/* The entry of `history.counted` for this very block, or NULL. */
struct found_block *history_find_counted(struct found_block found);

/* Context: a worker, inside arena_try. */
void history_ask_rules(struct arena *scratch, const struct indexes *stacks);

#endif
