/* Ranges of addresses. Context: inside arena_try. */
#ifndef BILGE_BASE_RANGE_H
#define BILGE_BASE_RANGE_H

#include "base/vector.h"

struct range {
    uintptr_t start, end;
};

struct ranges VECTOR_OF(struct range);

static inline bool range_holds(struct range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

static inline size_t range_size(struct range range)
{
    return range.end - range.start;
}

/* Its end is not above its start if they do not overlap. */
static inline struct range range_intersection(struct range one, struct range other)
{
    return (struct range){ one.start > other.start ? one.start : other.start,
                           one.end < other.end ? one.end : other.end };
}

/* By their starts. Context: anywhere. */
void ranges_sort(struct range *items, size_t count);

/* Sorts the ranges, and joins those that touch. */
void ranges_normalize(struct ranges *ranges);

/* These take normalized ranges. */
bool ranges_overlap(const struct ranges *ranges, struct range range);
/* Empty, at the end of `whole`, if the holes cover all of it. */
struct range ranges_first_gap(const struct ranges *holes, struct range whole);
void ranges_add_difference(struct ranges *result, struct range whole, const struct ranges *holes);

#endif
