#include "report/live/trend.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { MOST_READINGS = 32, ENTRIES = 2000 };

/* Every block is of 100 bytes, and all that were gained are young. */
static enum trend trend_of_blocks(const uint64_t *blocks, size_t count)
{
    struct reading readings[MOST_READINGS];
    for (size_t i = 0; i < count; i++)
        readings[i] = (struct reading){ 1000 * i, { blocks[i], 100 * blocks[i] } };
    uint64_t last = blocks[count - 1], before = blocks[count - 2];
    return trend_of(readings, count, last > before ? last - before : 0);
}

#define TREND(...)                                                                                 \
    trend_of_blocks((uint64_t[]){ __VA_ARGS__ },                                                   \
                    sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

Test(trend, steady_gain_rises_however_large_the_site)
{
    cr_assert_eq(TREND(0, 100), TREND_RISING);
    cr_assert_eq(TREND(10000000, 10000020), TREND_RISING);
    cr_assert_eq(TREND(10000000, 10000020, 10000040, 10000060), TREND_RISING);
    cr_assert_eq(TREND(100, 300, 250, 500, 450, 700), TREND_RISING);
}

Test(trend, a_cache_that_fills_levels_off)
{
    cr_assert_eq(TREND(0, 1000, 1000), TREND_LEVELLED);
    cr_assert_eq(TREND(0, 600, 900, 980, 1000, 1001, 1003), TREND_LEVELLED);
    cr_assert_eq(TREND(0, 1000, 200, 1000, 300, 900), TREND_LEVELLED);
}

Test(trend, what_is_flat_or_shrinks_is_steady)
{
    cr_assert_eq(TREND(500, 500), TREND_STEADY);
    cr_assert_eq(TREND(500, 900, 0), TREND_STEADY);
    cr_assert_eq(TREND(0, 3), TREND_STEADY);
}

Test(trend, a_buffer_that_doubles_rises)
{
    struct reading readings[] = { { 0, { 1, 4096 } }, { 1, { 1, 8192 } }, { 2, { 1, 16384 } } };
    cr_assert_eq(trend_of(readings, 3, 1), TREND_RISING);
}

Test(trend, a_full_cache_of_mixed_sizes_never_rises)
{
    unsigned seed = 1;
    for (int run = 0; run < 200; run++) {
        struct reading readings[MOST_READINGS] = { 0 };
        size_t count = 2 + (size_t)rand_r(&seed) % (MOST_READINGS - 1);
        for (size_t i = 0; i < count; i++) {
            readings[i] = (struct reading){ i, { ENTRIES - (uint64_t)rand_r(&seed) % 20, 0 } };
            for (uint64_t entry = 0; entry < readings[i].amount.blocks; entry++)
                readings[i].amount.bytes += (uint64_t)rand_r(&seed) % 4096;
        }
        cr_assert_eq(trend_of(readings, count, readings[count - 1].amount.blocks), TREND_STEADY);
    }
}
