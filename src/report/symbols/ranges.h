/* Finds the innermost of many nested address ranges. libdw's own searches are linear. */
#ifndef BILGE_REPORT_SYMBOLS_RANGES_H
#define BILGE_REPORT_SYMBOLS_RANGES_H

#include "report/support/pool.h"

#include <stdint.h>

struct range {
    uint64_t start, end;
    void *value;
    size_t serial; /* of two equal ranges, the one added later is the inner */
    const struct range *enclosing;
};

struct ranges {
    struct range *items;
    size_t count;
};

void ranges_add(struct pool *pool, struct ranges *ranges, uint64_t start, uint64_t end,
                void *value);

/* Once, between the last addition and the first search. */
void ranges_sort(struct ranges *ranges);

const struct range *ranges_find(const struct ranges *ranges, uint64_t address);

#endif
