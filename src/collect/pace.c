#include "collect/pace.h"

#include "collect/settings.h"
#include "heap/usage.h"
#include "os/clock.h"

enum {
    LEAST_STEP = 8 << 20,
    LEAST_LIMIT = 16 << 20,
    LIMIT_IN_THRESHOLDS = 4,
    /* While collections find nothing, they get about one part in this many of the time. */
    FRUITLESS_SHARE = 20,
};

/* In bytes of growth since the last stop. */
static struct {
    _Atomic int64_t baseline;
    _Atomic int64_t step;   /* starts a collection */
    _Atomic int64_t limit;  /* makes allocation wait for one */
    _Atomic int64_t urgent; /* starts one even before `rest_until` */
    _Atomic uint64_t rest_until;
    unsigned failures;
} pace;

static int64_t larger(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

void pace_start(void)
{
    int64_t threshold = (int64_t)collector_settings.threshold;
    pace.baseline = usage_growth();
    pace.step = threshold ? threshold : larger(LEAST_STEP, (int64_t)usage_in_use() / 2);
    pace.limit = threshold ? LIMIT_IN_THRESHOLDS * threshold : INT64_MAX;
    pace.urgent = 0;
    pace.failures = 0;
}

enum pace_advice pace_advise(void)
{
    if (!collector_settings.paced || cycle_has_stood_down())
        return PACE_CARRY_ON;
    int64_t now = usage_growth(), growth = now - pace.baseline;
    if (growth < 0)
        pace.baseline = now;
    if (growth < pace.step || (growth < pace.urgent && os_now() < pace.rest_until))
        return PACE_CARRY_ON;
    return growth < pace.limit ? PACE_COLLECT : PACE_COLLECT_AND_WAIT;
}

void pace_note_stop(void)
{
    pace.baseline = usage_growth();
}

void pace_waive_limit(void)
{
    pace.limit = INT64_MAX;
}

/* Each failure may have held the program up, so the next try comes twice as late. */
static void back_off_after_failure(uint64_t duration_ns)
{
    enum { MOST_DOUBLINGS = 8 };
    pace_note_stop();
    pace.limit = pace.urgent = INT64_MAX;
    pace.rest_until = os_now() + (duration_ns << pace.failures);
    pace.failures += pace.failures < MOST_DOUBLINGS;
}

void pace_note_outcome(const struct cycle_outcome *outcome, uint64_t duration_ns)
{
    if (!outcome->finished) {
        back_off_after_failure(duration_ns);
        return;
    }
    pace.failures = 0;
    pace.urgent = 0;
    /* All that is left to learn of such a program is in the report. */
    if (collector_settings.uncovered && outcome->found_steady_loss)
        collector_settings.paced = false;
    int64_t threshold = (int64_t)collector_settings.threshold;
    if (threshold) {
        pace.limit = LIMIT_IN_THRESHOLDS * threshold;
        return;
    }
    int64_t live = (int64_t)outcome->live_bytes;
    bool losing = outcome->found_steady_loss || outcome->newly_lost_bytes >= LEAST_STEP / 4;
    if (losing && !outcome->stuck) {
        pace.step = larger(LEAST_STEP, live / 5);
        pace.limit = larger(LEAST_LIMIT, live / 3);
        return;
    }
    /* Lost blocks that stay cost each collection as much as live ones. */
    int64_t kept = (int64_t)usage_in_use();
    pace.step = larger(LEAST_STEP, kept / 2);
    pace.limit = INT64_MAX;
    pace.rest_until = os_now() + FRUITLESS_SHARE * duration_ns;
    pace.urgent = larger(8 * (int64_t)LEAST_STEP, 2 * kept);
}
