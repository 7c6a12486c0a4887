/* The marker: ranges in, colours out. It writes nothing in the heap.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_MARK_MARKER_H
#define BILGE_MARK_MARKER_H

#include "heap/pointers.h"

/* A block keeps the first colour that it gets. Only the first is marked strictly; the others also
 * follow a pointer that is just past the end, a word before the start, tagged or unaligned. */
enum colour { COLOUR_NONE, COLOUR_REACHABLE, COLOUR_POSSIBLE, COLOUR_KEPT };

struct deep_word {
    uintptr_t pointer, at;
};

struct marker {
    uint8_t *colours;        /* two bits for each SMALLEST_SLOT bytes of the heap */
    struct pagemap *pagemap; /* to skip the untouched pages of large blocks; may be NULL */
    struct words pointers;   /* to follow */
    struct words doubtful;   /* to follow generously */
    struct ranges unscanned;
    struct words zombies; /* met, and left uncoloured until `enters_zombies` is set */
    bool enters_zombies;
    struct words written_off; /* such blocks that it has reached after all */
    /* Set for a report, which weighs doubtful words as doubts.h says. */
    const struct ranges *roots_for_report;
    struct deep_words VECTOR_OF(struct deep_word) deep;
    uint64_t misses;
    bool has_counted_misses;
    struct record_amount marked; /* so far, less blocks from before a fork */
};

void marker_init(struct marker *marker, struct arena *arena, struct pagemap *pagemap);

void marker_add_range(struct marker *marker, struct range range);
void marker_add_block(struct marker *marker, uintptr_t start);
void marker_add_contents(struct marker *marker, struct block block);

/* Gives `colour` to everything uncoloured that can be reached from what has been added. */
void marker_run(struct marker *marker, enum colour colour);

static inline enum colour marker_colour(const struct marker *marker, uintptr_t start)
{
    size_t index = (start - heap_space.start) / SMALLEST_SLOT;
    return (enum colour)(marker->colours[index / 4] >> index % 4 * 2 & 3);
}

/* Calls `visit` for each place in the heap that has no colour and is neither free nor written off,
 * in order of address. Its tag may be damaged, or a zombie's. */
void marker_each_unmarked(const struct marker *marker,
                          void (*visit)(struct block block, block_tag tag, void *argument),
                          void *argument);

/* For the checking build: asserts, word by word and without the marker's own scan, that a range or
 * a coloured block points to no block without a colour. The second suits heap_each_place. */
void marker_check_range(const struct marker *marker, struct range range);
void marker_check_block(struct block block, void *marker);

/* A forked child answers only for the blocks that it allocated itself. */
static inline bool tag_is_inherited(block_tag tag, stack_id first_own)
{
    return tag_stack(tag) < first_own;
}

#endif
