/* Blocks summed up as the record's groups and cycles. Its `stack` fields are ids in the depot.
 * Context: inside arena_try; adding blocks, with the world stopped or in the snapshot. */
#ifndef BILGE_LEAK_EXPLANATION_H
#define BILGE_LEAK_EXPLANATION_H

#include "base/map.h"
#include "leak/census.h"

/* Keys come from stacks' contents and not their ids, so ties break the same way in every run. */
struct group_identity {
    uint64_t key;
    uint64_t finding; /* the key of its root */
    uint32_t depth;
};

/* A block that outlived an owner which has been explained and reclaimed. */
struct heir {
    uintptr_t start;
    uint32_t stack, owner;
};

struct explanation {
    struct record_groups VECTOR_OF(struct record_group) groups;
    struct group_identities VECTOR_OF(struct group_identity) identities;
    struct record_cycles VECTOR_OF(struct record_cycle) cycles;
    struct record_edges VECTOR_OF(struct record_edge) edges;
    struct bytes contents;
    struct map group_of_key, key_of_stack;
    struct heirs VECTOR_OF(struct heir) heirs;
    bool with_contents;
    bool notes_heirs; /* so that a loss that is reclaimed in parts is still one finding */
};

/* Starts as a copy of `earlier`, which may be all zero. */
void explanation_init(struct explanation *explanation, struct arena *arena,
                      const struct explanation *earlier);

uint64_t explanation_stack_key(struct explanation *explanation, stack_id stack);

/* The group with this key; if it is new, it is made from the other arguments. */
uint32_t explanation_group(struct explanation *explanation, uint64_t key, uint32_t owner,
                           stack_id stack, enum record_kind kind);

void explanation_count(struct explanation *explanation, uint32_t group, struct found_block found,
                       bool reclaimed);

/* Adds a block under its stack alone. */
void explanation_add_plain(struct explanation *explanation, struct found_block found,
                           enum record_kind kind);

/* Adds lost blocks, in order of address, by their kinds, cycles and owners. Returns the group of
 * each, in `scratch`. */
const uint32_t *explain_lost(struct explanation *explanation, const struct found_blocks *lost,
                             bool reclaimed, struct arena *scratch, struct pagemap *pagemap);

/* A hash of a stack's innermost frames that does not depend on where modules were loaded. */
uint64_t stack_hash(stack_id stack, uint32_t frames);

#endif
