/* Sorts every block into reachable, possibly lost, lost, or a stream that was lost while open.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_LEAK_CENSUS_H
#define BILGE_LEAK_CENSUS_H

#include "mark/marker.h"
#include "roots/roots.h"

/* A block as it was at the stop. Its tag is intact. */
struct found_block {
    uintptr_t start;
    block_tag tag;
};

struct found_blocks VECTOR_OF(struct found_block);

/* The lists are in order of address. */
struct census {
    struct marker marker;
    struct record_amount reachable;
    struct found_blocks lost; /* still without a colour */
    size_t lost_bytes;        /* as requested */
    struct found_blocks possible;
    struct found_blocks streams; /* FILE and DIR; what they point to is in no list */
    struct words zombies;
};

/* While the roots are in doubt, nothing is more than possibly lost. A stream that `will_close`
 * accepts, unless that is NULL, is lost like any other block. */
void census_take(struct census *census, struct roots *roots, bool (*will_close)(uintptr_t start));

/* The same where nothing will be reclaimed: words that are no pointers hide no loss. */
void census_take_for_report(struct census *census, struct roots *roots);

static inline enum record_kind stream_kind(block_tag tag)
{
    return tag_has_state(tag, BLOCK_DIRECTORY) ? RECORD_DIRECTORY : RECORD_STREAM;
}

static inline struct block found_block_place(struct found_block found)
{
    struct block block = { 0 };
    block_find(found.start, &block);
#ifdef __clang_analyzer__
    /* Only callers that read nothing of it ask for a block that may have gone. */
    if (!block.start || !block.tag)
        __builtin_unreachable();
#endif
    return block;
}

/* How many blocks ahead a pass over a list fetches them. */
enum { FOUND_LOOKAHEAD = 8 };

static inline void found_blocks_look_ahead(const struct found_blocks *list, size_t position)
{
    if (position + FOUND_LOOKAHEAD < list->count)
        block_prefetch(found_block_place(list->items[position + FOUND_LOOKAHEAD]));
}

#endif
