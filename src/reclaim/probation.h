/* The guard on discarding. A block is swept only when it has been lost, unchanged, in two
 * collections running; its site keeps losing, has never misused a lost block and is not suppressed;
 * and no lost block that is kept points to it.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_RECLAIM_PROBATION_H
#define BILGE_RECLAIM_PROBATION_H

#include "leak/census.h"
#include "reclaim/answers.h"
#include "reclaim/sites.h"

enum suspect_standing {
    SUSPECT_NEW,
    SUSPECT_LOST_AGAIN,
    SUSPECT_DOOMED,
    SUSPECT_SWEPT,
};

struct suspect {
    struct found_block found;
    uint32_t checksum;
    enum suspect_standing standing;
};

struct probation {
    struct suspects VECTOR_OF(struct suspect) suspects; /* in order of address */
    struct loss_sites sites;
    struct unasked unasked;
    size_t newly_lost_bytes; /* as the blocks occupy them */
    size_t lost_bytes;
};

/* Compares this census with the last probation, which may be all zero. */
void probation_review(struct probation *next, struct arena *arena, const struct probation *last,
                      const struct census *census);

struct sweep_terms {
    const struct map *answers; /* rule_answer by stack; NULL if there are no rules */
    const struct ranges *special;
    bool any_site; /* the program asked, so a site need not keep losing */
};

/* Dooms the suspects that may be swept, and lists them. */
void probation_decide(struct probation *probation, struct marker *marker,
                      const struct sweep_terms *terms, struct found_blocks *doomed);

/* For the checking build: asserts that no suspect that is kept points to one that is doomed. */
void probation_check(const struct probation *probation, struct census *census,
                     const struct found_blocks *doomed);

/* Context: anywhere. */
uint32_t block_checksum(struct block block);

/* Whether it has been neither freed nor resized since it was found. Context: anywhere. */
static inline bool suspect_is_in_place(const struct suspect *suspect, struct block *block)
{
    return block_find(suspect->found.start, block) && block->start == suspect->found.start &&
           block_read_tag(*block) == suspect->found.tag;
}

#endif
