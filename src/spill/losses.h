/* Writing lost blocks off. Each is explained once and tagged BLOCK_LOST, so later collections pass
 * it over and its pages may leave memory. Its bytes are kept, and it is still the program's to use
 * or free: a mistake here costs a disk read, and no data. So there is no probation. */
#ifndef BILGE_SPILL_LOSSES_H
#define BILGE_SPILL_LOSSES_H

#include "leak/explanation.h"
#include "reclaim/answers.h"

struct new_losses {
    struct found_blocks blocks;
    struct record_amount amount;
    size_t occupied;
    bool in_doubt;        /* so they are only possibly lost */
    size_t withheld;      /* bytes that stay, on pages that the program manages */
    struct words reached; /* written off earlier, and now pointed to */
};

/* Moves the blocks that are to be written off from the census to `losses`, on `arena`, and explains
 * them. Blocks that the rules suppress stay, with all that they own, and so does a small loss.
 * Context: the world stopped or the snapshot, inside arena_try. */
void losses_choose(struct new_losses *losses, struct arena *arena, struct census *census,
                   struct roots *roots, const struct map *answers, struct unasked *unasked,
                   struct explanation *explanation);

/* Tags them, and gives their stacks lanes.
 * Context: the holder of the collector lock, while the program runs. */
void losses_write_off(const struct new_losses *losses);

/* For a block that the program frees or resizes after all. Context: a thread of the program. */
void losses_take_back(struct block block);

#endif
