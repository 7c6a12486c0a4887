/* A growing set of small tuples, numbered densely from 1. Id 0 is the tuple of zeros.
 * Context: reading is lock-free, anywhere, and sees only finished tuples. */
#ifndef BILGE_BACKTRACE_TUPLES_H
#define BILGE_BACKTRACE_TUPLES_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { TUPLE_WORDS = 6, TUPLE_ID_BITS = 25 };

struct tuple {
    uint32_t words[TUPLE_WORDS];
};

/* All zero is empty. */
struct tuples {
    _Atomic uintptr_t index; /* the address of a hash table, plus the logarithm of its size */
    struct tuple *segments[TUPLE_ID_BITS]; /* each twice the one before, so tuples never move */
    _Atomic uint32_t count;
};

/* Returns 0 if the tuple is new and cannot be added. Context: that of writer_enter. */
uint32_t tuples_intern(struct tuples *set, const struct tuple *tuple);

/* The same for several, whose cache misses then overlap. */
void tuples_intern_all(struct tuples *set, const struct tuple *tuples, size_t count, uint32_t *ids);

/* An id that was never given out reads as zeros. */
const struct tuple *tuples_get(const struct tuples *set, uint32_t id);

#endif
