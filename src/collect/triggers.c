#include "collect/triggers.h"

#include "base/after_fork.h"
#include "collect/journal.h"
#include "collect/settings.h"
#include "collect/spilling.h"
#include "heap/heap.h"
#include "os/futex.h"
#include "os/headroom.h"
#include "os/task.h"
#include "reclaim/finalizers.h"
#include "reclaim/quarantine.h"
#include "reclaim/sites.h"

enum {
    WORTH_WATCHING = 32 << 20,
    LEAST_STEP_UNDER_PRESSURE = 1 << 20,
    IDLE_ALLOCATION = 1 << 20, /* between two looks */
    /* To find a loss, to learn what it owns, to sweep it, and to forget it. */
    IDLE_ROUNDS = 6,
    /* Collections of an idle program get at most one part in this many of the time. */
    IDLE_SHARE = 50,
};

#define IDLE_CPU (50 * OS_MILLISECOND) /* between two looks */
#define CPU_NOISE (OS_MILLISECOND / 200)
#define LONGEST_REST (60 * OS_SECOND)
#define MEASURE_EVERY (OS_SECOND / 4)

static struct pressure {
    _Atomic size_t ceiling;  /* by the memory that is left; zero until that is known */
    _Atomic size_t retry_at; /* after collections that did not help */
    _Atomic uint32_t relieving;
    uint64_t measured_at;
} pressure;

static struct os_task lookout;

bool trigger_growth_matters(void)
{
    return !collector_settings.quarantine || collector_settings.mode != RECORD_CHECKING ||
           collector_settings.threshold || attachments.last != ATTACHMENT_NONE ||
           quarantine_bytes() > usage_in_use() / 4;
}

size_t trigger_request(const struct parking *parking)
{
    struct collection_request order = { RECORD_BY_REQUEST, parking, .is_programs = true };
    struct collection_outcome first = collect(order), outcome = first;
    if (collector_settings.mode == RECORD_CHECKING)
        return 0;
    /* What only weak references held goes on probation a round later than the rest. */
    int rounds = first.weak_cleared > 0 && first.finalizers_queued == 0 ? 2
                 : first.lost_bytes > 0 || first.streams_on_probation   ? 1
                                                                        : 0;
    size_t reclaimed = first.reclaimed.bytes;
    for (order.follows_up = true; rounds > 0 && outcome.finished; rounds--)
        reclaimed += (outcome = collect(order)).reclaimed.bytes;
    return collector_settings.mode == RECORD_RECLAIMING ? reclaimed : 0;
}

uint64_t trigger_closings(void)
{
    return finalizers_count().run;
}

bool trigger_lack_of_descriptors(uint64_t before)
{
    struct collection_request order = { RECORD_BY_PRESSURE, .leaves_heap = true };
    if (collect(order).streams_on_probation > 0) {
        order.follows_up = true;
        collect(order);
    }
    finalizers_wait();
    return trigger_closings() != before;
}

static size_t heap_limit(void)
{
    size_t ceiling = pressure.ceiling ? pressure.ceiling : SIZE_MAX;
    size_t wanted = collector_settings.max_heap;
    return wanted && wanted < ceiling ? wanted : ceiling;
}

bool trigger_is_under_pressure(void)
{
    size_t in_use = usage_in_use(), limit = heap_limit();
    if (in_use < limit / 2 && pressure.retry_at)
        pressure.retry_at = 0;
    return in_use > limit && in_use > pressure.retry_at && collections_free_memory() &&
           !collector_settings.spills;
}

void trigger_relieve_pressure(void)
{
    if (atomic_exchange(&pressure.relieving, true)) {
        safepoint_wait(&pressure.relieving, true, os_now() + 2 * OS_SECOND);
        return;
    }
    size_t target = heap_limit() / 4 * 3;
    for (int round = 0; round < SITE_COLLECTIONS && usage_in_use() > target; round++) {
        struct collection_outcome outcome =
            collect((struct collection_request){ .trigger = RECORD_BY_PRESSURE });
        if (outcome.newly_lost_bytes == 0 && outcome.reclaimed.blocks == 0)
            break;
    }
    heap_flush(true);
    size_t left = usage_in_use();
    if (collector_settings.mode == RECORD_RECLAIMING && collector_settings.max_heap &&
        left > collector_settings.max_heap)
        journal_remark(RECORD_NOT_RECLAIMED,
                       "the heap outgrew --max-heap with blocks that may not be freed; without "
                       "--discard, cold pages go to disk");
    pressure.retry_at = left + left / 8 + LEAST_STEP_UNDER_PRESSURE;
    pressure.relieving = false;
    os_futex_wake(&pressure.relieving, OS_EVERYONE);
}

bool trigger_wants_watch(void)
{
    return collections_free_memory() &&
           (usage_in_use() >= WORTH_WATCHING || spilling_wants_watch()) &&
           !activity_has_stood_down();
}

/* A quarter is left for the collection itself, and for all that is not the heap. */
static void find_ceiling(void *arena)
{
    pressure.ceiling = os_memory_headroom(arena) / 4 * 3 + usage_in_use() / 4 * 3 + 1;
}

void trigger_measure_headroom(void)
{
    struct arena arena = { 0 };
    uint64_t now = os_now();
    if (!collections_free_memory() || collector_settings.spills || !os_task_owns_descriptors() ||
        now < pressure.measured_at + MEASURE_EVERY)
        return;
    pressure.measured_at = now;
    arena_try(find_ceiling, &arena);
    arena_release(&arena);
}

static void measure_in_worker(void *unused)
{
    (void)unused;
    os_task_close_descriptors(-1);
    trigger_measure_headroom();
}

void trigger_measure_headroom_once(void)
{
    if (!pressure.measured_at && collections_free_memory() && !collector_settings.spills)
        os_task_run_empty_handed(&lookout, measure_in_worker, NULL);
}

/* The workers' time is in it too, which only makes a look after a collection seem busy. */
static uint64_t programs_cpu(void)
{
    uint64_t own = os_clock(CLOCK_THREAD_CPUTIME_ID);
    return os_clock(CLOCK_PROCESS_CPUTIME_ID) - own;
}

/* Returns whether it has freed anything. */
static bool collect_until_settled(const struct watch *watch)
{
    struct collection_request order = { .trigger = RECORD_BY_IDLENESS,
                                        .seeks_great_loss =
                                            collector_settings.mode != RECORD_CHECKING &&
                                            usage_in_use() >= WORTH_WATCHING };
    bool freed = false;
    for (int round = 0; round < IDLE_ROUNDS && !*watch->must_end;
         round++, order.follows_up = true) {
        struct collection_outcome outcome = collect(order);
        spilling_run(watch->must_end);
        freed |= outcome.reclaimed.blocks > 0 || outcome.released_bytes > 0;
        if (order.seeks_great_loss && !outcome.found_great_loss)
            order.seeks_great_loss = false;
        else if (outcome.reclaimed.blocks == 0 && outcome.streams_on_probation == 0 &&
                 (outcome.lost_bytes < SITE_BYTES || (round > 1 && outcome.newly_lost_bytes == 0)))
            break;
    }
    heap_flush(true);
    return freed;
}

bool trigger_look_around(struct watch *watch)
{
    if (!collector_settings.paced || activity_has_stood_down() ||
        (collector_settings.mode == RECORD_CHECKING && !collector_settings.quarantine &&
         attachments.last == ATTACHMENT_NONE))
        return false;
    uint64_t cpu = programs_cpu(), allocated = usage_allocated().bytes, start = os_now();
    bool allocating = allocated - watch->allocated_at_look > IDLE_ALLOCATION;
    bool busy = allocating || cpu > watch->cpu_at_look + IDLE_CPU;
    watch->cpu_at_look = cpu;
    watch->allocated_at_look = allocated;
    if (allocating)
        watch->rest = watch->rest_until = 0;
    if (busy) {
        trigger_measure_headroom_once();
        return true;
    }
    /* A program that has not run since the last collection has lost nothing since. Marking would
     * only bring cold pages back. */
    if (cpu > watch->cpu_at_collection + CPU_NOISE && start >= watch->rest_until &&
        !spilling_has_cold_pages()) {
        watch->rest = collect_until_settled(watch) ? 0 : 2 * watch->rest + OS_SECOND;
        watch->rest = watch->rest < LONGEST_REST ? watch->rest : LONGEST_REST;
        uint64_t now = os_now();
        watch->rest_until = now + watch->rest + IDLE_SHARE * (now - start);
        watch->cpu_at_look = watch->cpu_at_collection = programs_cpu();
    }
    return trigger_wants_watch();
}

AFTER_FORK(forget_pressure)
{
    pressure = (struct pressure){ 0 };
}
