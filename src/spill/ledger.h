/* What has become of the blocks that were written off, by their stacks.
 * Context: as each call says. */
#ifndef BILGE_SPILL_LEDGER_H
#define BILGE_SPILL_LEDGER_H

#include "heap/chunks.h"
#include "leak/explanation.h"
#include "reclaim/sites.h"

struct account {
    /* These belong to the holder of the collector lock. */
    uint64_t lost_bytes;
    uint32_t collections, last_collection; /* in which it lost blocks */
    struct record_amount reclaimed;        /* spilled or dropped */
    bool is_past_guard;                    /* --discard would be freeing its blocks by now */
    uint32_t site;                         /* a hash, as a member of a page_set */
    /* Signs of hidden pointers, and the blocks that are no longer written off. */
    _Atomic uint64_t uses, returned_blocks, returned_bytes;
    _Atomic stack_id used_by; /* the first own stack of the process that counted `uses` */
};

/* NULL if memory has run out. Context: the holder of the collector lock. */
struct account *ledger_open(stack_id stack);

/* NULL if no stack near this one has an account. Context: anywhere, like the next three. */
struct account *ledger_find(stack_id stack);

void ledger_note_use(stack_id stack);
void ledger_note_return(stack_id stack, size_t bytes);

/* The sites whose lost blocks have been used. */
const struct page_set *ledger_hiding_sites(void);

/* Brings an explanation up to date, for a report; nothing can be added to it afterwards. Blocks
 * that came back, or that the marker has reached, are taken out. What a site with hidden pointers
 * has lost becomes possibly lost, and its uses go to `sites`.
 * Context: the world stopped or the snapshot, inside arena_try. */
void ledger_settle(struct explanation *explanation, const struct words *reached,
                   struct loss_sites *sites, bool dry_run, struct arena *scratch);

#endif
