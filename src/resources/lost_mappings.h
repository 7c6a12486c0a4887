/* Which of the program's mappings no pointer leads to. Context: inside arena_try. */
#ifndef BILGE_RESOURCES_LOST_MAPPINGS_H
#define BILGE_RESOURCES_LOST_MAPPINGS_H

#include "base/map.h"
#include "leak/census.h"
#include "resources/mapping_table.h"

/* All that is left of what one call mapped. A pointer into any piece holds them all. */
struct own_mapping {
    stack_id stack;
    uintptr_t start; /* of its first piece */
    size_t size, inaccessible;
    uint64_t label;
    bool is_reserved;
    bool is_held; /* or of a kind that is never lost */
    uint32_t
        lost_holder; /* if only lost blocks lead to it: one's position in the census, plus one */
};

struct own_piece {
    struct range range;
    uint32_t mapping;
    bool ends_on_page, is_accessible;
};

struct own_mappings {
    struct own_mapping_list VECTOR_OF(struct own_mapping) list;
    struct own_pieces VECTOR_OF(struct own_piece) pieces; /* in order of address */
    struct map at_base;                                   /* the mapping, plus one */
};

/* The addresses that pointers to these pieces can have. */
struct range mappings_extent(const struct mapped_pieces *pieces);

/* Keeps what the kernel confirms. Context: a worker, with the world stopped. */
void mappings_confirm(struct own_mappings *own, const struct mapped_pieces *pieces,
                      struct arena *arena);

/* Sets `is_held` and `lost_holder`. Context: the world stopped or the snapshot. */
void mappings_find_held(struct own_mappings *own, struct roots *roots, const struct census *census);

#endif
