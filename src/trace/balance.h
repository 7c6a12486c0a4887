/* Pairs the references that were given back with those that were taken, and leaves the rest. */
#ifndef BILGE_TRACE_BALANCE_H
#define BILGE_TRACE_BALANCE_H

#include "report/model/model.h"

enum { CHANGE_MOST_HOLDERS = 16 };

/* One step of a reference count. The block's birth is the first. */
struct change {
    bool is_taken;
    size_t depth;
    struct frame *frames[RECORD_MAX_FRAMES]; /* with their places */
    uint64_t tops[RECORD_MAX_FRAMES];        /* which tell one call of a function from another */
    struct stack *stack;                     /* to show */
    size_t constructor_count; /* of a birth, the inlined ones at the start of that stack */
    struct stack *rival;      /* of another take, if a release may have been of either */
    /* The words outside any frame that held the block by the time of the next change. */
    bool has_holders;
    uint64_t holders[CHANGE_MOST_HOLDERS];
    size_t holder_count;
    uint64_t giver; /* the holder in whose owner this release was made, or 0 */
};

/* How many inlined constructors in the first frame of `owner` had returned by the time of `next`.
 */
size_t count_returned_constructors(const struct change *owner, const struct change *next);

enum cancellation {
    CANCELS_NOT,
    CANCELS,               /* the function that gives a reference back has taken this one */
    CANCELS_UNLESS_STORED, /* it has called a function that may have returned this one */
};

enum cancellation changes_cancel(const struct change *taken, const struct change *given);

/* Whether the function that gives a reference back may be the block's first owner. */
bool change_may_end_birth(const struct change *birth, const struct change *given);

bool change_adds_holder(const struct change *before, const struct change *change);

/* Sets `is_open` for each change that took a reference for good, and its rival. The first `initial`
 * stand for the birth. Returns false if some pairs had no good reason. */
bool changes_balance(struct change *changes, size_t count, size_t initial, bool *is_open);

#endif
