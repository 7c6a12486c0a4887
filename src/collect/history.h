/* What the collector carries from one collection to the next.
 * Context: the holder of the collector lock, or its worker or snapshot. */
#ifndef BILGE_COLLECT_HISTORY_H
#define BILGE_COLLECT_HISTORY_H

#include "leak/explanation.h"
#include "reclaim/held.h"
#include "spill/losses.h"

/* What a collection decides from the frozen heap. It and all that it points to lie in one arena. */
struct collection_result {
    struct probation probation;
    struct explanation reclaimed; /* everything that has been swept or written off */
    struct explanation proposed;  /* the same with the doomed blocks, or the losses */
    size_t doomed_count;
    struct new_losses losses;
    struct held held;
    struct words unheld_zombies;
    struct record_amount reachable, lost;
    uint64_t blocks_made, blocks_in_use;
};

struct history {
    struct arena result_arenas[2], answers_arena;
    struct arena *last_arena; /* NULL before the first collection */
    struct collection_result last;
    struct map answers; /* of the rules, by stack */
    bool any_site;      /* the program has asked for a collection */
    struct arena counted_arena;
    struct found_blocks counted; /* lost at the last count, in order of address */
    size_t swept_uncounted;
};

extern struct history history;

/* Starts an explanation with all that has been swept or written off so far. */
void history_start_explanation(struct explanation *explanation, struct arena *arena);

/* Keeps the history true to a block whose tag the collector has changed. */
void history_retag(struct found_block found, block_tag tag);

/* The entry of `history.counted` for this very block, or NULL. */
struct found_block *history_find_counted(struct found_block found);

/* Context: a worker, inside arena_try. */
void history_ask_rules(struct arena *scratch, const struct indexes *stacks);

#endif
