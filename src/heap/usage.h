/* How much of the heap is in use, by the sizes that blocks occupy. Each thread counts by itself and
 * settles up now and then, so totals lag by at most USAGE_QUANTUM for each thread.
 * Context: anywhere, each account by its own thread. */
#ifndef BILGE_HEAP_USAGE_H
#define BILGE_HEAP_USAGE_H

#include "record/format.h"

#include <stdbool.h>
#include <stddef.h>

enum { USAGE_QUANTUM = 64 << 10 };

/* What a thread has done since it last settled. */
struct usage_account {
    size_t allocated, freed;
    size_t allocations;
};

static inline void usage_count_allocation(struct usage_account *account, size_t size)
{
    account->allocated += size;
    account->allocations++;
}

void usage_settle(struct usage_account *account);

/* For blocks that are freed or written off; negative for one that the program takes back. */
void usage_count_swept(int64_t size);

/* Allocated less freed by the program itself: sweeping does not lower it. */
int64_t usage_growth(void);

size_t usage_in_use(void);
size_t usage_peak(void);
struct record_amount usage_allocated(void);

#endif
