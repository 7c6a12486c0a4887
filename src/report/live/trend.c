#include "report/live/trend.h"

#include <stdbool.h>

enum { LEAST_BYTES = 1024, LEAST_BLOCKS = 8 };

/* A full cache changes a little whenever its entries are replaced, but by much less than the bytes
 * that it takes in. A site that only accumulates keeps about all of them. */
static bool has_grown(struct record_amount from, struct record_amount to, uint64_t young_blocks)
{
    if (to.bytes < from.bytes + LEAST_BYTES)
        return false;
    uint64_t gain = to.bytes - from.bytes;
    double taken_in = (double)to.bytes * (double)young_blocks / (double)to.blocks;
    return gain >= from.bytes / 4 ||
           (to.blocks >= from.blocks + LEAST_BLOCKS && (double)gain >= taken_in / 4);
}

/* It still rises if the last third of the time took it higher than before, at an eighth of its mean
 * rate or more. */
enum trend trend_of(const struct reading *readings, size_t count, uint64_t young_blocks)
{
    const struct reading *first = readings, *last = readings + count - 1, *turn = first;
    if (!has_grown(first->amount, last->amount, young_blocks))
        return TREND_STEADY;
    uint64_t span = last->taken_ns - first->taken_ns;
    struct record_amount peak = first->amount;
    while (turn + 1 < last && (turn == first || last->taken_ns - turn[1].taken_ns >= span / 3)) {
        turn++;
        if (turn->amount.bytes > peak.bytes)
            peak = turn->amount;
    }
    if (last->amount.bytes <= peak.bytes)
        return TREND_LEVELLED;
    uint64_t lately = last->amount.bytes - peak.bytes;
    bool is_real = last->amount.blocks > peak.blocks + 1 || lately >= peak.bytes / 8;
    bool keeps_pace =
        8 * (double)lately * (double)span >= (double)(last->amount.bytes - first->amount.bytes) *
                                                 (double)(last->taken_ns - turn->taken_ns);
    return is_real && keeps_pace ? TREND_RISING : TREND_LEVELLED;
}
