/* A return point is a return address seen in a module, with its frame in the depot, and its unwind
 * rule. Context: finding takes no lock; the rest is as for writer_enter. */
#ifndef BILGE_BACKTRACE_RETURNS_H
#define BILGE_BACKTRACE_RETURNS_H

#include "backtrace/depot.h"
#include "backtrace/rule.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

struct return_point {
    _Atomic uintptr_t address; /* written last; zero if the entry is free */
    frame_id frame;
    struct unwind_rule rule;
};

/* Open addressing. An outgrown table stays mapped, for the sake of threads still reading it. */
struct return_table {
    size_t mask, count;
    struct return_point entries[];
};

extern struct return_table *_Atomic returns_table __attribute__((visibility("hidden")));

static inline size_t returns_hash(uintptr_t address)
{
    return address * 0x9e3779b97f4a7c15 >> 40;
}

static inline const struct return_point *returns_find(uintptr_t address)
{
    const struct return_table *table = returns_table;
    if (!table || (intptr_t)address <= 0)
        return NULL;
    for (size_t at = returns_hash(address);; at++) {
        const struct return_point *point = &table->entries[at & table->mask];
        uintptr_t found = point->address;
        if (__builtin_expect(found == address, 1))
            return point;
        if (!found)
            return NULL;
    }
}

/* NULL if the address is in no module, or the point cannot be stored. */
const struct return_point *returns_learn(uintptr_t address);

/* For code that has been unloaded. Context: between writer_enter and writer_leave. */
void returns_forget(uintptr_t start, uintptr_t end);

#endif
