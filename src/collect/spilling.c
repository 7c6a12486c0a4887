#include "collect/spilling.h"

#include "base/after_fork.h"
#include "collect/collector_lock.h"
#include "collect/examination.h"
#include "collect/journal.h"
#include "collect/settings.h"
#include "heap/heap.h"
#include "os/clock.h"
#include "os/headroom.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "reclaim/exemptions.h"
#include "reclaim/sites.h"
#include "spill/batch.h"
#include "spill/drop.h"
#include "spill/store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    FIRST_LOOK_AT = 32 << 20,
    LEAST_STEP = 1 << 20,
    LEAST_HEADROOM = 16 << 20,
    /* Each is a mapping, and most of the kernel's 65,530 are left to the program. */
    MOST_FILES = 16384,
    /* Each stop lists the mappings, so batches grow with their number. */
    FILES_PER_BATCH_MEMBER = 128,
    /* A chunk that has been left out this often is worth a word in the report. */
    STUBBORN = 3,
    /* After this many, it is time to see whether pages must be dropped. */
    MOST_BATCHES_OF_LOSSES = 16,
};

#define MEASURE_EVERY (OS_SECOND / 4)
#define LONGEST_REST (30 * OS_SECOND)
#define LONGEST_WAIT_TO_RESTORE (10 * OS_SECOND)

/* The first is the background thread's; the others belong to the holder of the collector lock. */
static struct os_task spiller, worker, stopper;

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
static _Atomic bool has_files, has_cold_pages;

AFTER_FORK(forget_spilling)
{
    spilling = (struct spilling){ .round = spilling.round };
}

struct pass {
    const _Atomic uint32_t *must_end;
    struct arena arena, scratch;
    struct pagemap pagemap;
    struct batch batch;
    struct world world;
    size_t batches;
    bool is_behind;             /* lost pages are left that could go to disk */
    size_t next, left;          /* of the chunks to look at */
    size_t files, lost, cold;   /* on disk; bytes, but for the first */
    size_t limit, headroom;     /* of the process */
    size_t heap_limit, in_heap; /* resident */
};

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

static struct notice_terms terms_for(const struct pagemap *pagemap, bool by_program)
{
    return (struct notice_terms){ pagemap->source == PAGEMAP_EXACT ? pagemap->file : -1, by_program,
                                  is_dry_run() };
}

static void notice_everywhere(void *by_program)
{
    struct pagemap pagemap;
    os_task_close_descriptors(-1);
    pagemap_open(&pagemap);
    for (size_t index = 0; index < chunk_count(); index++)
        pages_notice_use(index, terms_for(&pagemap, by_program));
    pagemap_close(&pagemap);
}

void spilling_notice_use(bool by_program)
{
    if (has_files)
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

static bool with_lock(void (*step)(void *), struct pass *pass)
{
    collector_lock_acquire(false);
    bool done = may_act() && arena_try(step, pass);
    collector_lock_release();
    return done;
}

static void count_files(struct pass *pass)
{
    pass->files = pass->lost = pass->cold = 0;
    for (size_t index = 0; has_files && index < chunk_count(); index++) {
        if (!chunk_is(index, CHUNK_ON_FILE))
            continue;
        const struct chunk *chunk = chunk_record(index);
        size_t came_back = page_set_count(&chunk->used) * OS_PAGE_SIZE;
        pass->files++;
        pass->lost += chunk->native_bytes > came_back ? chunk->native_bytes - came_back : 0;
        pass->cold += chunk->cold_pages * OS_PAGE_SIZE;
    }
    has_cold_pages = pass->cold > 0;
    journal.totals.cold_bytes = pass->cold;
    journal.totals.disk_bytes = pass->files * CHUNK_SIZE;
}

static size_t smaller(size_t one, size_t other)
{
    return one < other ? one : other;
}

/* The whole process is quicker to measure than the heap, and mostly shows that all is well. */
static void measure(void *argument)
{
    struct pass *pass = argument;
    struct mappings mappings = { .arena = &pass->scratch };
    size_t wanted = collector_settings.max_heap ? collector_settings.max_heap : SIZE_MAX;
    pass->limit = os_memory_limit(&pass->scratch);
    pass->headroom = os_memory_headroom_with_swap(&pass->scratch);
    pass->in_heap = os_resident_bytes(&pass->scratch);
    size_t ceiling = smaller(pass->limit, smaller(pass->headroom, SIZE_MAX / 2) + pass->in_heap);
    pass->heap_limit = smaller(wanted, ceiling / 10 * 9);
    if (pass->in_heap > pass->heap_limit && pass->heap_limit == wanted &&
        mappings_read(&mappings, true)) {
        pass->in_heap = 0;
        vector_each(mapping, &mappings)
            pass->in_heap += heap_holds(mapping->range.start) ? mapping->resident : 0;
    }
    spilling.measured_at = os_now();
    count_files(pass);
    arena_release(&pass->scratch);
}

static bool is_candidate(const struct pass *pass, size_t index)
{
    if (chunk_is(index, CHUNK_DROPPED | CHUNK_MANAGED) ||
        (pass->batch.purpose == BATCH_LOST && !chunk_is(index, CHUNK_HAS_LOSSES)))
        return false;
    struct chunk *chunk = chunk_record(index);
    size_t pages = chunk_is(index, CHUNK_ON_FILE) ? chunk->resident_pages : CHUNK_PAGES;
    /* One that keeps failing is tried ever more rarely. */
    if (spilling.round % (1U << smaller(chunk->failures, 8)) != 0 && chunk->failures > 1)
        return false;
    if (pass->batch.purpose == BATCH_COLD)
        return true;
    if (chunk->new_losses <= pages * OS_PAGE_SIZE / 16 ||
        (chunk_is(index, CHUNK_IN_LANES) && !lanes_chunk_is_whole(index)))
        return false;
    chunk->new_losses = 0;
    return true;
}

static void choose(void *argument)
{
    struct pass *pass = argument;
    struct batch *batch = &pass->batch;
    for (; pass->left > 0 && batch->count < batch->capacity; pass->left--, pass->next++) {
        if (pass->next >= chunk_count())
            pass->next = 0;
        if (!chunks_make_records() || !is_candidate(pass, pass->next))
            continue;
        pages_notice_use(pass->next, terms_for(&pass->pagemap, true));
        batch_add(batch, pass->next, &pass->pagemap);
    }
}

static void write_batch(void *argument)
{
    struct pass *pass = argument;
    batch_write(&pass->batch, pass->files * CHUNK_SIZE, &pass->scratch);
}

static void commit_stopped(void *argument)
{
    struct pass *pass = argument;
    batch_commit(&pass->batch, &pass->world, &pass->scratch);
}

static void commit(void *argument)
{
    struct pass *pass = argument;
    bool any = false;
    for (size_t i = 0; i < pass->batch.count; i++)
        any |= pass->batch.transits[i].exchange.prepared != 0;
    if (!any)
        return;
    has_files = true;
    enum failure_cause failure = world_stop(&pass->world, &pass->scratch, &stopper);
    if (!failure && !arena_try(commit_stopped, pass))
        failure = FAILURE_NO_MEMORY;
    world_resume(&pass->world);
    journal_add_pause(pass->world.pause_ns);
    if (failure)
        pass->batch.failure = failure_cause_text(failure);
}

static void finish(struct pass *pass)
{
    struct batch *batch = &pass->batch;
    for (size_t i = 0; i < batch->count && batch->hazard; i++)
        if (!batch->transits[i].done &&
            chunk_record(batch->transits[i].exchange.chunk)->failures + 1 >= STUBBORN)
            complain(batch->hazard);
    batch->hazard = NULL;
    struct batch_result result = batch_finish(batch, !is_dry_run());
    if (!is_dry_run()) {
        record_amount_add(&journal.totals.spilled, result.spilled);
        record_amount_add(&journal.totals.reclaimed, result.spilled);
    }
    pass->in_heap -= smaller(pass->in_heap, result.freed_bytes);
    count_files(pass);
    arena_release(&pass->scratch);
}

/* A program that calls setuid without pause must not stop spilling for good. */
static bool must_end(const struct pass *pass)
{
    return (*pass->must_end && pass->batches > 0) ||
           (pass->batch.purpose == BATCH_LOST && pass->batches >= MOST_BATCHES_OF_LOSSES);
}

/* Goes once round the heap, or until no more than `enough` is resident. */
static void spill(struct pass *pass, enum batch_purpose purpose, size_t first, size_t enough)
{
    struct batch *batch = &pass->batch;
    batch->purpose = purpose;
    pass->next = first;
    for (pass->left = chunk_count();
         pass->left > 0 && pass->in_heap >= enough && !batch->failure && !must_end(pass);) {
        if (pass->files >= MOST_FILES) {
            batch->failure = "the process has 64 GiB on disk, which is all that bilge maps; set a "
                             "lower limit on its memory, or use --discard";
            break;
        }
        bool went_on = with_lock(choose, pass) && arena_try(write_batch, pass);
        collector_lock_acquire(false);
        if (went_on && may_act())
            commit(pass);
        finish(pass);
        collector_lock_release();
        pass->batches++;
        if (!went_on)
            break;
    }
    pass->is_behind |= purpose == BATCH_LOST && pass->left > 0;
    spilling.has_losses |= pass->is_behind;
}

/* Pages that were only read are still on disk, so the kernel can take them back by itself. */
static void release_clean_pages(void *argument)
{
    struct pass *pass = argument;
    for (size_t index = 0; index < chunk_count(); index++) {
        if (chunk_is(index, CHUNK_ON_FILE) && chunk_record(index)->cold_pages > 0) {
            pages_notice_use(index, terms_for(&pass->pagemap, true));
            os_syscall(SYS_madvise, chunk_range(index).start, CHUNK_SIZE, MADV_PAGEOUT);
        }
    }
}

static void drop_and_count(struct pass *pass, size_t total_bytes, size_t resident_bytes)
{
    struct drop drop = { total_bytes, resident_bytes, terms_for(&pass->pagemap, true),
                         .chunks = 0 };
    struct record_collector *totals = &journal.totals;
    drop_oldest(&drop, &pass->scratch);
    record_amount_add(&totals->let_go, drop.dropped);
    record_amount_add(&totals->reclaimed, drop.dropped);
    record_amount_subtract(&totals->reclaimed, drop.were_spilled);
    record_amount_subtract(&totals->spilled, drop.were_spilled);
    count_files(pass);
}

/* Slots are up to a quarter larger than what glibc would use, so only three quarters of what is in
 * memory counts. If spilling cannot keep up, all of it does: the process is about to be killed. */
static void drop_past_limit(void *argument)
{
    struct pass *pass = argument;
    size_t resident = os_private_resident_bytes(&pass->scratch), in_use = usage_in_use();
    size_t live = smaller(resident + pass->cold, in_use > resident ? in_use : resident);
    size_t native = pass->lost + live / 4 * 3, short_by = 0;
    /* Little headroom alone proves nothing: others may have taken it, or a cache. */
    if ((spilling.rest || pass->is_behind) && resident + pass->lost >= pass->limit / 4 * 3) {
        size_t margin = pass->limit / 32 > LEAST_HEADROOM ? pass->limit / 32 : LEAST_HEADROOM;
        size_t room = smaller(os_memory_headroom_at_most(&pass->scratch),
                              pass->limit - smaller(pass->limit, resident));
        short_by = room < margin ? 2 * margin - room : 0;
    }
    if (native > pass->limit || short_by)
        drop_and_count(pass, native - smaller(native, pass->limit), short_by);
}

static void note_failure(const char *failure)
{
    if (failure)
        complain(failure);
    spilling.rest = failure ? smaller(2 * spilling.rest + OS_SECOND / 16, LONGEST_REST) : 0;
    spilling.rest_until = os_now() + spilling.rest;
    spilling.has_losses |= failure != NULL;
}

static bool is_under_pressure(const struct pass *pass)
{
    return pass->in_heap > pass->heap_limit;
}

static void spill_what_is_due(struct pass *pass, bool relieves)
{
    size_t capacity = smaller(2 + pass->files / FILES_PER_BATCH_MEMBER, BATCH_MOST);
    bool has_losses = spilling.has_losses;
    if (os_now() < spilling.rest_until || !(has_losses || (relieves && is_under_pressure(pass))))
        return;
    spilling.has_losses = false;
    spilling.round++;
    if (!(pass->batch.failure = store_find_refusal()) &&
        batch_open(&pass->batch, capacity, &pass->arena)) {
        if (has_losses)
            spill(pass, BATCH_LOST, 0, 0);
        if (relieves && is_under_pressure(pass) && has_cold_pages &&
            with_lock(release_clean_pages, pass))
            measure(pass);
        if (relieves && is_under_pressure(pass)) {
            spill(pass, BATCH_COLD, spilling.cold_hand, pass->heap_limit / 4 * 3);
            spilling.cold_hand = pass->next;
        }
    }
    note_failure(pass->batch.failure);
}

struct visit {
    struct pass pass;
    bool relieves;
};

static void make_pass(void *argument)
{
    struct visit *visit = argument;
    struct pass *pass = &visit->pass;
    measure(pass);
    if (!visit->relieves && is_under_pressure(pass))
        return;
    spill_what_is_due(pass, visit->relieves);
    if (!is_dry_run() && (has_files || spilling.rest))
        with_lock(drop_past_limit, pass);
    if (visit->relieves)
        measure(pass);
}

/* On a new worker. False if it has no descriptors of its own. */
static bool run_pass(void (*job)(void *), void *argument, struct pass *pass)
{
    if (!os_task_owns_descriptors())
        return false;
    os_task_close_descriptors(-1);
    pagemap_open(&pass->pagemap);
    arena_try(job, argument);
    arena_release(&pass->scratch);
    arena_release(&pass->arena);
    return true;
}

static void work(void *argument)
{
    struct visit *visit = argument;
    if (!run_pass(make_pass, visit, &visit->pass))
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

static void plan_next_look(const struct pass *pass)
{
    int64_t growth = usage_growth();
    size_t room = pass->heap_limit - smaller(pass->heap_limit, pass->in_heap);
    /* Nothing helped, so waiting would not either. */
    size_t step = room ? room / 2 : smaller(pass->in_heap / 8, pass->headroom / 2);
    spilling.wait_at = pass->heap_limit == 0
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
        visit = (struct visit){ .pass.must_end = must_end };
        os_task_run_empty_handed(&spiller, work, &visit);
    } while (visit.pass.is_behind && !spilling.rest && !*must_end && may_act() &&
             pace_advise() == PACE_CARRY_ON);
    if (is_under_pressure(&visit.pass) && !*must_end) {
        collect_under_pressure();
        heap_flush(true);
        visit = (struct visit){ .pass.must_end = must_end, .relieves = true };
        os_task_run_empty_handed(&spiller, work, &visit);
    }
    if (!visit.pass.heap_limit)
        visit.pass.in_heap = visit.pass.headroom = usage_in_use();
    plan_next_look(&visit.pass);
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
    if ((has_files || spilling.has_losses) && (has_limit(RLIMIT_AS) || has_limit(RLIMIT_DATA)))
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

static void restore_part(struct pass *pass, struct range part)
{
    if (pass->batch.failure)
        return;
    batch_add_to_restore(&pass->batch, part, &pass->pagemap);
    if (arena_try(write_batch, pass))
        commit(pass);
    pass->batch.hazard = NULL;
    finish(pass);
}

/* A whole chunk spares later calls a stop. A hazard elsewhere in it must not fail this one. */
static void restore(void *argument)
{
    struct restoration *restoration = argument;
    struct pass *pass = &restoration->pass;
    struct range rest = restoration->range, part;
    size_t tried_whole = SIZE_MAX;
    batch_open(&pass->batch, 1, &pass->arena);
    pass->batch.purpose = BATCH_RESTORE;
    while (range_size(part = chunks_first_on_file(rest)) > 0) {
        size_t index = chunk_of(part.start);
        if (index != tried_whole) {
            tried_whole = index;
            pages_notice_use(index, terms_for(&pass->pagemap, true));
            restore_part(pass, chunk_range(index));
        } else {
            restore_part(pass, part);
            rest.start = part.end;
        }
    }
}

static void restore_on_worker(void *argument)
{
    struct restoration *restoration = argument;
    run_pass(restore, restoration, &restoration->pass);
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
        struct restoration restoration = { .range = range };
        examination_drive(restore_unless_busy, &restoration, NULL, true);
        if (!restoration.must_wait)
            return;
        safepoint_wait(&spilling.busy, true, os_now() + OS_MILLISECOND);
    }
}
