#include "report/symbols/ranges.h"

#include "report/model/model.h"

#include <stdlib.h>

void ranges_add(struct pool *pool, struct ranges *ranges, uint64_t start, uint64_t end, void *value)
{
    /* The linker leaves the code that it discarded at address zero. */
    struct range range = { start, end, value, ranges->count, NULL };
    if (start > 0 && start < end)
        POOL_APPEND(pool, ranges->items, ranges->count) = range;
}

static int outer_first(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->end != b->end ? COMPARE(b->end, a->end) : COMPARE(a->serial, b->serial);
}

static const struct range *first_holding(const struct range *range, uint64_t address)
{
    while (range && range->end <= address)
        range = range->enclosing;
    return range;
}

void ranges_sort(struct ranges *ranges)
{
    if (ranges->count > 1)
        qsort(ranges->items, ranges->count, sizeof *ranges->items, outer_first);
    for (size_t i = 1; i < ranges->count; i++)
        ranges->items[i].enclosing = first_holding(&ranges->items[i - 1], ranges->items[i].start);
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? first_holding(&ranges->items[low - 1], address) : NULL;
}
