#include "collect/pace.h"

#include "collect/settings.h"
#include "heap/usage.h"
#include "os/clock.h"

enum {
    LEAST_STEP = 8 << 20,
    LEAST_LIMIT = 16 << 20,
    LEAST_IDLE_STEP = 32 << 20,
    LIMIT_IN_THRESHOLDS = 4,
    /* While collections find nothing, small heaps give them one part in this many of the time. */
    FRUITLESS_SHARE = 20,
    /* More than a site needs to pass the guard. */
    STUCK_AFTER = 6,
};

struct collector_settings collector_settings;

/* Sizes are growth since the last stop. */
static struct pace {
    _Atomic int64_t baseline;
    _Atomic int64_t step;   /* starts a collection, after `rest_until` */
    _Atomic int64_t urgent; /* starts one at any time */
    _Atomic int64_t limit;  /* makes allocation wait */
    _Atomic uint64_t rest_until;
    _Atomic uint64_t waited_ns; /* since the last stop, at the limit */

    /* The rest belongs to whoever collects. */
    int64_t limit_while_collecting;
    uint64_t resumed_at;
    double growth_per_ns; /* of the program's own time, between the last two stops */
    unsigned failures, barren_collections;
    bool busy, outrun;
} pace;

static int64_t larger(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

static void set_pace(int64_t step, int64_t urgent, int64_t limit)
{
    int64_t threshold = (int64_t)collector_settings.threshold;
    pace.step = threshold ? threshold : step;
    pace.urgent = threshold ? threshold : urgent;
    pace.limit_while_collecting = threshold ? LIMIT_IN_THRESHOLDS * threshold : limit;
    pace.limit = threshold ? pace.limit_while_collecting : larger(limit, urgent + LEAST_STEP);
}

/* Lost blocks that stay cost each collection as much as live ones. */
static void set_idle_pace(void)
{
    int64_t half = (int64_t)usage_in_use() / 2;
    int64_t step = larger(LEAST_IDLE_STEP, half);
    /* A large heap that merely grows should not have to wait for its marking. */
    set_pace(larger(LEAST_STEP, half), step, larger(step, 2 * (half - 2 * LEAST_IDLE_STEP)));
}

void pace_start(void)
{
    pace = (struct pace){ .baseline = usage_growth(), .resumed_at = os_now() };
    set_idle_pace();
}

enum pace_advice pace_advise(void)
{
    if (!collector_settings.paced || activity_has_stood_down())
        return PACE_CARRY_ON;
    int64_t now = usage_growth(), growth = now - pace.baseline;
    if (growth < 0)
        pace.baseline = now;
    if (growth < pace.step || (growth < pace.urgent && os_now() < pace.rest_until))
        return PACE_CARRY_ON;
    return growth < pace.limit ? PACE_COLLECT : PACE_COLLECT_AND_WAIT;
}

bool pace_is_busy(void)
{
    return pace.busy;
}

bool pace_is_outrun(void)
{
    return pace.outrun;
}

void pace_note_stop(uint64_t pause_ns)
{
    uint64_t now = os_now(), held = pause_ns + atomic_exchange(&pace.waited_ns, 0);
    uint64_t elapsed = now - pace.resumed_at;
    /* Threads wait side by side, so the sum can exceed the time. */
    uint64_t ran = held < elapsed - elapsed / 8 ? elapsed - held : elapsed / 8;
    int64_t growth = usage_growth();
    pace.growth_per_ns = (double)(growth - pace.baseline) / (double)(ran + 1);
    pace.baseline = growth;
    pace.resumed_at = now;
    pace.limit = pace.limit_while_collecting;
}

void pace_note_wait(uint64_t duration_ns)
{
    pace.waited_ns += duration_ns;
}

void pace_waive_limit(void)
{
    pace.limit = INT64_MAX;
}

/* Each failure may have held the program up, so the next try comes twice as late. */
static void back_off_after_failure(uint64_t duration_ns)
{
    enum { MOST_DOUBLINGS = 8 };
    pace.baseline = usage_growth();
    pace.limit = pace.urgent = INT64_MAX;
    pace.rest_until = os_now() + (duration_ns << pace.failures);
    pace.failures += pace.failures < MOST_DOUBLINGS;
}

void pace_note_outcome(const struct collection_outcome *outcome, uint64_t duration_ns)
{
    if (!outcome->finished) {
        back_off_after_failure(duration_ns);
        return;
    }
    pace.failures = 0;
    /* All that is left to learn of such a program is in the report. */
    if (collector_settings.uncovered && outcome->found_steady_loss &&
        !collector_settings.quarantine)
        collector_settings.paced = false;
    bool losing = outcome->found_steady_loss || outcome->newly_lost_bytes >= LEAST_STEP / 4;
    pace.barren_collections =
        losing && outcome->reclaimed.blocks == 0 ? pace.barren_collections + 1 : 0;
    pace.busy = losing && pace.barren_collections < STUCK_AFTER;
    if (!pace.busy) {
        pace.outrun = false;
        pace.rest_until = os_now() + FRUITLESS_SHARE * duration_ns;
        set_idle_pace();
        return;
    }
    /* A snapshot holds a third batch of lost blocks and a copy of the heap; without one there is
     * room for longer steps. It also takes about twice as long as marking in place. */
    int64_t live = (int64_t)outcome->live_bytes, limit = larger(LEAST_LIMIT, live / 3);
    double growth = pace.growth_per_ns * (double)duration_ns;
    pace.outrun =
        !collector_settings.threshold && growth > (double)limit * (pace.outrun ? 0.5 : 1.5);
    /* All that a site loses piles up until it has passed the guard. */
    int64_t step = LEAST_STEP;
    if (outcome->reclaimed.blocks > 0)
        step = pace.outrun ? larger(LEAST_LIMIT, live / 2) : larger(LEAST_STEP, live / 8);
    set_pace(step, step, larger(limit, step));
}
