#include "collect/spilling.h"

#include "base/after_fork.h"
#include "collect/collector_lock.h"
#include "collect/examination.h"
#include "collect/journal.h"
#include "collect/settings.h"
#include "heap/heap.h"
#include "os/clock.h"
#include "os/signals.h"
#include "reclaim/exemptions.h"
#include "reclaim/sites.h"
#include "spill/restore.h"
#include "spill/store.h"

#include <sys/resource.h>

enum {
    FIRST_LOOK_AT = 32 << 20,
    LEAST_STEP = 1 << 20,
    /* Each is a mapping, and most of the kernel's 65,530 are left to the program. */
    MOST_FILES = 16384,
    /* Each stop lists the mappings, so batches grow with their number. */
    FILES_PER_BATCH_MEMBER = 128,
    /* After this many, it is time to see whether pages must be dropped. */
    MOST_BATCHES_OF_LOSSES = 16,
};

#define MEASURE_EVERY (OS_SECOND / 4)
#define LONGEST_REST (30 * OS_SECOND)
#define LONGEST_WAIT_TO_RESTORE (10 * OS_SECOND)

/* The first is the background thread's; the other belongs to the holder of the collector lock. */
static struct os_task spiller, worker;

static struct spilling {
    /* In the heap's growth. Zero until the first look. */
    _Atomic int64_t look_at, wait_at;
    _Atomic bool has_losses;
    _Atomic uint32_t busy;
    /* The rest belongs to whoever is busy. */
    uint64_t measured_at, rest, rest_until;
    uint32_t round;
    int64_t growth_at_collection;
    size_t cold_hand;
} spilling;

/* What is on file stays so in a forked child. */
static _Atomic bool has_cold_pages;

AFTER_FORK(forget_spilling)
{
    spilling = (struct spilling){ .round = spilling.round };
}

struct visit {
    struct pass pass;
    const _Atomic uint32_t *must_end;
    bool relieves;  /* cold pages may leave too */
    bool is_behind; /* lost pages are left that could go to disk */
    size_t batches;
};

static size_t smaller(size_t one, size_t other)
{
    return one < other ? one : other;
}

static int64_t first_look_at(void)
{
    size_t wanted = collector_settings.max_heap;
    return wanted && wanted < FIRST_LOOK_AT ? (int64_t)wanted : FIRST_LOOK_AT;
}

enum pace_advice spilling_advise(void)
{
    int64_t growth = usage_growth(), look_at = spilling.look_at;
    if (!collector_settings.spills || activity_has_stood_down() ||
        growth < (look_at ? look_at : first_look_at()))
        return PACE_CARRY_ON;
    int64_t wait_at = look_at                       ? spilling.wait_at
                      : collector_settings.max_heap ? (int64_t)collector_settings.max_heap
                                                    : INT64_MAX;
    return growth < wait_at ? PACE_COLLECT : PACE_COLLECT_AND_WAIT;
}

void spilling_waive_limit(void)
{
    spilling.wait_at = INT64_MAX;
}

bool spilling_wants_watch(void)
{
    size_t wanted = collector_settings.max_heap;
    return collector_settings.spills &&
           (has_cold_pages || spilling.has_losses || (wanted && heap_space.size > wanted));
}

bool spilling_has_cold_pages(void)
{
    return has_cold_pages;
}

void spilling_note_losses(void)
{
    spilling.has_losses = true;
}

static bool is_dry_run(void)
{
    return collector_settings.mode == RECORD_DRY_RUN;
}

static struct pass new_pass(void)
{
    return (struct pass){ .is_dry_run = is_dry_run(), .note_pause = journal_add_pause };
}

static void notice_everywhere(void *by_program)
{
    struct pass pass = new_pass();
    os_task_close_descriptors(-1);
    pagemap_open(&pass.pagemap);
    for (size_t index = 0; index < chunk_count(); index++)
        pages_notice_use(index, pass_notice_terms(&pass, by_program));
    pagemap_close(&pass.pagemap);
}

void spilling_notice_use(bool by_program)
{
    if (footprint_has_files)
        os_task_run_empty_handed(&worker, notice_everywhere, by_program ? &worker : NULL);
}

static void complain(const char *reason)
{
    journal_remark(RECORD_NOT_RECLAIMED, reason);
    if (is_dry_run())
        journal_remark(
            RECORD_NOT_RECLAIMED,
            "the dry run saw no reads of the pages that stayed in memory, so it does not "
            "show that --discard is safe");
}

static void complain_of_no_thread(void)
{
    if (spilling.has_losses)
        complain("bilge could not start a thread with descriptors of its own, as after mq_notify "
                 "or at the limit on processes; --discard needs none");
}

void spilling_give_up(void)
{
    complain_of_no_thread();
    spilling.wait_at = INT64_MAX;
    spilling.look_at = (usage_growth() + FIRST_LOOK_AT) | 1;
}

static bool may_act(void)
{
    return activity_stage() == ACTIVITY_RUNNING && !activity_has_stood_down() &&
           !exempt_is_paused();
}

static bool with_lock(void (*step)(void *), void *argument)
{
    collector_lock_acquire(false);
    bool done = may_act() && arena_try(step, argument);
    collector_lock_release();
    return done;
}

static void note_files(const struct footprint *footprint)
{
    has_cold_pages = footprint->cold > 0;
    journal.totals.cold_bytes = footprint->cold;
    journal.totals.disk_bytes = footprint->files * CHUNK_SIZE;
}

static void measure(struct pass *pass)
{
    footprint_measure(&pass->footprint, collector_settings.max_heap, &pass->scratch);
    spilling.measured_at = os_now();
    note_files(&pass->footprint);
    arena_release(&pass->scratch);
}

static void finish(struct pass *pass)
{
    struct pass_result result = pass_finish(pass);
    if (result.hazard)
        complain(result.hazard);
    if (!is_dry_run()) {
        record_amount_add(&journal.totals.spilled, result.spilled);
        record_amount_add(&journal.totals.reclaimed, result.spilled);
    }
    note_files(&pass->footprint);
}

/* A program that calls setuid without pause must not stop spilling for good. */
static bool must_end(const struct visit *visit)
{
    return (*visit->must_end && visit->batches > 0) ||
           (visit->pass.batch.purpose == BATCH_LOST && visit->batches >= MOST_BATCHES_OF_LOSSES);
}

/* Goes once round the heap, or until no more than `enough` is resident. */
static void spill(struct visit *visit, enum batch_purpose purpose, size_t first, size_t enough)
{
    struct pass *pass = &visit->pass;
    struct batch *batch = &pass->batch;
    batch->purpose = purpose;
    pass->next = first;
    for (pass->left = chunk_count(); pass->left > 0 && pass->footprint.in_heap >= enough &&
                                     !batch->failure && !must_end(visit);) {
        if (pass->footprint.files >= MOST_FILES) {
            batch->failure = "the process has 64 GiB on disk, which is all that bilge maps; set a "
                             "lower limit on its memory, or use --discard";
            break;
        }
        bool went_on = with_lock(pass_choose, pass) && arena_try(pass_write, pass);
        collector_lock_acquire(false);
        if (went_on && may_act())
            pass_commit(pass);
        finish(pass);
        collector_lock_release();
        visit->batches++;
        if (!went_on)
            break;
    }
    visit->is_behind |= purpose == BATCH_LOST && pass->left > 0;
    spilling.has_losses |= visit->is_behind;
}

static void drop_past_limit(void *argument)
{
    struct visit *visit = argument;
    struct pass *pass = &visit->pass;
    struct record_collector *totals = &journal.totals;
    struct drop drop =
        footprint_find_excess(&pass->footprint, spilling.rest || visit->is_behind, &pass->scratch);
    if (!drop.total_bytes && !drop.resident_bytes)
        return;
    drop.notice = pass_notice_terms(pass, true);
    drop_oldest(&drop, &pass->scratch);
    record_amount_add(&totals->let_go, drop.dropped);
    record_amount_add(&totals->reclaimed, drop.dropped);
    record_amount_subtract(&totals->reclaimed, drop.were_spilled);
    record_amount_subtract(&totals->spilled, drop.were_spilled);
    footprint_count_files(&pass->footprint);
    note_files(&pass->footprint);
}

static void note_failure(const char *failure)
{
    if (failure)
        complain(failure);
    spilling.rest = failure ? smaller(2 * spilling.rest + OS_SECOND / 16, LONGEST_REST) : 0;
    spilling.rest_until = os_now() + spilling.rest;
    spilling.has_losses |= failure != NULL;
}

static bool wants_relief(const struct visit *visit)
{
    return visit->relieves && footprint_is_under_pressure(&visit->pass.footprint);
}

static void spill_what_is_due(struct visit *visit)
{
    struct pass *pass = &visit->pass;
    size_t capacity = smaller(2 + pass->footprint.files / FILES_PER_BATCH_MEMBER, BATCH_MOST);
    bool has_losses = spilling.has_losses;
    if (os_now() < spilling.rest_until || !(has_losses || wants_relief(visit)))
        return;
    spilling.has_losses = false;
    pass->round = ++spilling.round;
    if (!(pass->batch.failure = store_find_refusal()) &&
        batch_open(&pass->batch, capacity, &pass->arena)) {
        if (has_losses)
            spill(visit, BATCH_LOST, 0, 0);
        if (wants_relief(visit) && has_cold_pages && with_lock(pass_release_clean_pages, pass))
            measure(pass);
        if (wants_relief(visit)) {
            spill(visit, BATCH_COLD, spilling.cold_hand, pass->footprint.heap_limit / 4 * 3);
            spilling.cold_hand = pass->next;
        }
    }
    note_failure(pass->batch.failure);
}

static void make_pass(void *argument)
{
    struct visit *visit = argument;
    struct pass *pass = &visit->pass;
    measure(pass);
    if (!visit->relieves && footprint_is_under_pressure(&pass->footprint))
        return;
    spill_what_is_due(visit);
    if (!is_dry_run() && (footprint_has_files || spilling.rest))
        with_lock(drop_past_limit, visit);
    if (visit->relieves)
        measure(pass);
}

static void work(void *argument)
{
    struct visit *visit = argument;
    if (!pass_run(&visit->pass, make_pass, visit))
        complain_of_no_thread();
}

/* What is lost should leave before what is cold. But marking reads every cold page, so once there
 * are some it waits until the heap has doubled. */
static void collect_under_pressure(void)
{
    int64_t worth = (int64_t)(has_cold_pages ? usage_in_use() / 2 : usage_in_use() / 8);
    if (usage_growth() - spilling.growth_at_collection < worth + LEAST_STEP)
        return;
    for (int round = 0; round < SITE_COLLECTIONS; round++) {
        struct collection_outcome outcome =
            collect((struct collection_request){ .trigger = RECORD_BY_PRESSURE });
        if (outcome.newly_lost_bytes == 0 || outcome.reclaimed.blocks > 0)
            break;
    }
    spilling.growth_at_collection = usage_growth();
}

static void plan_next_look(const struct footprint *footprint)
{
    int64_t growth = usage_growth();
    size_t room = footprint->heap_limit - smaller(footprint->heap_limit, footprint->in_heap);
    /* Nothing helped, so waiting would not either. */
    size_t step = room ? room / 2 : smaller(footprint->in_heap / 8, footprint->headroom / 2);
    spilling.wait_at = footprint->heap_limit == 0
                           ? INT64_MAX
                           : growth + (int64_t)(room ? room : step) + (int64_t)2 * LEAST_STEP;
    spilling.look_at = (growth + (int64_t)step + LEAST_STEP) | 1;
}

void spilling_run(const _Atomic uint32_t *must_end)
{
    bool is_due = spilling.has_losses || spilling_advise() != PACE_CARRY_ON ||
                  (spilling.look_at && os_now() > spilling.measured_at + MEASURE_EVERY);
    if (!collector_settings.spills || !is_due || atomic_exchange(&spilling.busy, true))
        return;
    struct visit visit;
    do {
        visit = (struct visit){ new_pass(), .must_end = must_end };
        os_task_run_empty_handed(&spiller, work, &visit);
    } while (visit.is_behind && !spilling.rest && !*must_end && may_act() &&
             pace_advise() == PACE_CARRY_ON);
    if (footprint_is_under_pressure(&visit.pass.footprint) && !*must_end) {
        collect_under_pressure();
        heap_flush(true);
        visit = (struct visit){ new_pass(), .must_end = must_end, .relieves = true };
        os_task_run_empty_handed(&spiller, work, &visit);
    }
    if (!visit.pass.footprint.heap_limit)
        visit.pass.footprint.in_heap = visit.pass.footprint.headroom = usage_in_use();
    plan_next_look(&visit.pass.footprint);
    spilling.busy = false;
}

static bool has_limit(int resource)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    os_syscall(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur != RLIM_INFINITY;
}

/* Nothing is dropped to make room: natively the program might get NULL, and carry on. */
void spilling_note_failed_allocation(void)
{
    if ((footprint_has_files || spilling.has_losses) &&
        (has_limit(RLIMIT_AS) || has_limit(RLIMIT_DATA)))
        journal_remark(RECORD_NOT_RECLAIMED,
                       "an allocation failed under ulimit -v or -d, which count spilled pages too; "
                       "limit the memory with a cgroup, or use --discard");
}

void spilling_excuse_use(void (*touch)(void *), void *argument)
{
    if (!collector_settings.spills || !activity_allows_caller() || activity_has_stood_down()) {
        touch(argument);
        return;
    }
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    bool taken = collector_lock_acquire(true);
    spilling_notice_use(true);
    touch(argument);
    spilling_notice_use(false);
    if (taken)
        collector_lock_release();
    os_set_signal_mask(mask);
}

struct restoration {
    struct pass pass;
    struct range range;
    bool must_wait;
};

static void restore(void *argument)
{
    struct restoration *restoration = argument;
    restore_range(&restoration->pass, restoration->range);
    footprint_count_files(&restoration->pass.footprint);
    note_files(&restoration->pass.footprint);
}

static void restore_on_worker(void *argument)
{
    struct restoration *restoration = argument;
    pass_run(&restoration->pass, restore, restoration);
}

static long restore_unless_busy(void *argument)
{
    struct restoration *restoration = argument;
    if (activity_has_stood_down() ||
        (restoration->must_wait = atomic_exchange(&spilling.busy, true)))
        return 0;
    os_task_run_empty_handed(&worker, restore_on_worker, restoration);
    spilling.busy = false;
    return 0;
}

/* The background thread may still be writing a batch, and needs the collector lock to end it. */
void spilling_restore(struct range range)
{
    for (uint64_t deadline = os_now() + LONGEST_WAIT_TO_RESTORE; os_now() < deadline;) {
        struct restoration restoration = { new_pass(), .range = range };
        examination_drive(restore_unless_busy, &restoration, NULL, true);
        if (!restoration.must_wait)
            return;
        safepoint_wait(&spilling.busy, true, os_now() + OS_MILLISECOND);
    }
}
