/* The pace against a model of what it promises, on seeded random histories of a heap. */
#include "collect/pace.h"
#include "collect/settings.h"
#include "heap/usage.h"
#include "os/clock.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define MIB ((int64_t)1 << 20)

enum { HISTORIES = 200, EVENTS = 200 };

static void grow(int64_t bytes)
{
    struct usage_account account = { .allocated = bytes > 0 ? (size_t)bytes : 0,
                                     .freed = bytes < 0 ? (size_t)-bytes : 0 };
    usage_settle(&account);
}

static enum pace_advice advice_after(int64_t growth)
{
    grow(growth);
    enum pace_advice advice = pace_advise();
    grow(-growth);
    return advice;
}

static int64_t at_least(int64_t least, int64_t value)
{
    return value > least ? value : least;
}

static void start(int64_t threshold)
{
    collector_settings =
        (struct collector_settings){ .paced = true, .threshold = (size_t)threshold };
    grow(-usage_growth());
    pace_start();
}

Test(pace, a_threshold_counts_from_the_lowest_point_since_the_last_stop)
{
    for (unsigned history = 0; history < HISTORIES; history++) {
        unsigned seed = history;
        int64_t threshold = 1 + rand_r(&seed) % 1000, risen = 0;
        bool waived = false;
        start(threshold);
        for (int event = 0; event < EVENTS; event++) {
            int64_t change = rand_r(&seed) % (3 * threshold) - threshold;
            grow(change);
            risen = at_least(0, risen + change);
            enum pace_advice expected = risen < threshold                 ? PACE_CARRY_ON
                                        : risen < 4 * threshold || waived ? PACE_COLLECT
                                                                          : PACE_COLLECT_AND_WAIT;
            cr_assert_eq(pace_advise(), expected, "history %u, event %d", history, event);
            if (rand_r(&seed) % 20 == 0) {
                pace_waive_limit();
                waived = true;
            } else if (rand_r(&seed) % 10 == 0) {
                pace_note_stop(0);
                risen = 0;
                waived = false;
            }
        }
    }
}

static void expect_step(int64_t step, unsigned history)
{
    cr_assert_eq(advice_after(step - 1), PACE_CARRY_ON, "history %u", history);
    cr_assert_neq(advice_after(step), PACE_CARRY_ON, "history %u", history);
}

/* A collection that takes no time is never outrun, and earns no rest. */
Test(pace, steps_follow_the_heap_and_what_collections_find)
{
    for (unsigned history = 0; history < HISTORIES; history++) {
        unsigned seed = history, barren = 0;
        start(0);
        for (int event = 0; event < EVENTS; event++) {
            int64_t live = rand_r(&seed) % (MIB << rand_r(&seed) % 11);
            int64_t newly_lost = rand_r(&seed) % (16 * MIB);
            bool steady = rand_r(&seed) % 2, losing = steady || newly_lost >= 2 * MIB;
            bool reclaimed = rand_r(&seed) % 6 == 0;
            grow(live - usage_growth());
            pace_note_stop(0);
            pace_note_outcome(&(struct collection_outcome){ .finished = true,
                                                            .found_steady_loss = steady,
                                                            .live_bytes = (size_t)live,
                                                            .newly_lost_bytes = (size_t)newly_lost,
                                                            .reclaimed.blocks = reclaimed },
                              0);
            barren = losing && !reclaimed ? barren + 1 : 0;
            bool busy = losing && barren < 6;
            cr_assert_eq(pace_is_busy(), busy, "history %u", history);
            cr_assert(!pace_is_outrun());
            expect_step(at_least(8 * MIB, !busy ? live / 2 : reclaimed ? live / 8 : 0), history);
            cr_assert_eq(advice_after(live + 64 * MIB), PACE_COLLECT_AND_WAIT);
        }
    }
}

Test(pace, a_fruitless_collection_earns_a_rest_that_only_great_growth_cuts_short)
{
    start(0);
    pace_note_stop(0);
    pace_note_outcome(&(struct collection_outcome){ .finished = true }, 3600 * OS_SECOND);
    expect_step(32 * MIB, 0);
}

Test(pace, after_a_failure_no_growth_makes_the_program_wait)
{
    start(0);
    pace_note_outcome(&(struct collection_outcome){ 0 }, 0);
    cr_assert_eq(advice_after(MIB * MIB), PACE_COLLECT);
    pace_note_outcome(&(struct collection_outcome){ 0 }, 3600 * OS_SECOND);
    cr_assert_eq(advice_after(MIB * MIB), PACE_CARRY_ON);
}

Test(pace, a_program_that_loses_faster_than_it_is_marked_outruns_the_collector)
{
    struct collection_outcome losing = { .finished = true,
                                         .found_steady_loss = true,
                                         .reclaimed.blocks = 1 };
    start(0);
    grow(1024 * MIB);
    pace_note_stop(0);
    pace_note_outcome(&losing, 3600 * OS_SECOND);
    cr_assert(pace_is_outrun());
    expect_step(16 * MIB, 0);
    pace_note_stop(0);
    pace_note_outcome(&losing, 3600 * OS_SECOND);
    cr_assert(!pace_is_outrun());
}
