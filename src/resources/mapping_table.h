/* What the program has mapped, through mremap and partial munmap. A range that the table has missed
 * is only unreported, but one that it keeps too long could be called lost: so in doubt it forgets.
 * Nothing here waits for long, or changes errno. Context: that of origin.h. */
#ifndef BILGE_RESOURCES_MAPPING_TABLE_H
#define BILGE_RESOURCES_MAPPING_TABLE_H

#include "base/range.h"
#include "resources/origin.h"

/* A stretch of what one call mapped. */
struct mapped_piece {
    struct range range;
    uintptr_t base;  /* what that call returned */
    uint64_t serial; /* of the call, counting up */
    uint64_t label;  /* under `bilge trace` */
    stack_id stack;
    bool is_anonymous : 1, is_shared : 1;
    bool is_reserved : 1;  /* by MAP_NORESERVE */
    bool is_exempt : 1;    /* never lost: the program chose the address, or asked for code */
    bool ends_on_page : 1; /* so a pointer to its end is one to the start of what follows */
};

struct mapped_pieces VECTOR_OF(struct mapped_piece);

/* After mmap. Returns `result`. */
void *mapping_note_map(void *result, const void *wanted, size_t size, int protection, int flags,
                       struct origin origin);

void mapping_note_label(const void *start, uint64_t label);

/* Before munmap, after which another thread may be given the addresses. */
void mapping_note_unmap(const void *start, size_t size);

/* What is known before mremap. */
struct remapping {
    struct range old;
    struct mapped_piece piece; /* with an empty range if there is none */
    uint64_t last_serial;
};

struct remapping mapping_before_remap(const void *start, size_t size);
void *mapping_note_remap(void *result, const struct remapping *before, size_t size, int flags,
                         struct origin origin);

/* In order of address, less what a forked child inherited. False if the table has been given up.
 * Context: the world stopped, inside arena_try. */
bool mapping_table_list(struct mapped_pieces *pieces);

#endif
