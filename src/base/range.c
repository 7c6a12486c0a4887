#include "base/range.h"

static void sift_down(struct range *heap, size_t at, size_t count)
{
    struct range sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].start > heap[child].start;
        if (heap[child].start <= sinking.start)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

/* A heapsort, because qsort calls malloc. */
void ranges_sort(struct range *items, size_t count)
{
    for (size_t i = count / 2; i-- > 0;)
        sift_down(items, i, count);
    while (count > 1) {
        struct range largest = items[0];
        items[0] = items[--count];
        items[count] = largest;
        sift_down(items, 0, count);
    }
}

void ranges_normalize(struct ranges *ranges)
{
    ranges_sort(ranges->items, ranges->count);
    struct range *items = ranges->items;
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (items[i].start >= items[i].end)
            continue;
        if (kept == 0 || items[i].start > items[kept - 1].end)
            items[kept++] = items[i];
        else if (items[i].end > items[kept - 1].end)
            items[kept - 1].end = items[i].end;
    }
    ranges->count = kept;
}

static size_t first_ending_after(const struct ranges *ranges, uintptr_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ranges_overlap(const struct ranges *ranges, struct range range)
{
    size_t at = first_ending_after(ranges, range.start);
    return at < ranges->count && ranges->items[at].start < range.end;
}

struct range ranges_first_gap(const struct ranges *holes, struct range whole)
{
    size_t at = first_ending_after(holes, whole.start);
    if (at < holes->count && holes->items[at].start <= whole.start)
        whole.start = holes->items[at++].end;
    if (whole.start >= whole.end)
        return (struct range){ whole.end, whole.end };
    if (at < holes->count && holes->items[at].start < whole.end)
        whole.end = holes->items[at].start;
    return whole;
}

void ranges_add_difference(struct ranges *result, struct range whole, const struct ranges *holes)
{
    while (whole.start < whole.end) {
        struct range gap = ranges_first_gap(holes, whole);
        if (gap.start < gap.end)
            vector_push(result, gap);
        whole.start = gap.end;
    }
}
