#include "heap/usage.h"

#include "base/after_fork.h"

#include <stdatomic.h>

static struct {
    _Alignas(64) _Atomic int64_t growth;
    _Atomic int64_t swept;
    _Atomic uint64_t allocations, allocated;
    _Atomic size_t peak;
} usage;

void usage_settle(struct usage_account *account)
{
    struct usage_account settled = *account;
    *account = (struct usage_account){ 0 };
    usage.growth += (int64_t)settled.allocated - (int64_t)settled.freed;
    usage.allocations += settled.allocations;
    usage.allocated += settled.allocated;
    size_t in_use = usage_in_use(), peak = usage.peak;
    while (in_use > peak && !atomic_compare_exchange_weak(&usage.peak, &peak, in_use))
        continue;
}

void usage_count_swept(int64_t size)
{
    usage.swept += size;
}

int64_t usage_growth(void)
{
    return usage.growth;
}

size_t usage_in_use(void)
{
    int64_t in_use = usage.growth - usage.swept;
    return in_use > 0 ? (size_t)in_use : 0;
}

size_t usage_peak(void)
{
    return usage.peak;
}

struct record_amount usage_allocated(void)
{
    return (struct record_amount){ usage.allocations, usage.allocated };
}

/* Starts the lifetime totals afresh. */
AFTER_FORK(restart_totals)
{
    usage.allocations = usage.allocated = 0;
    usage.peak = usage_in_use();
}
