/* The cycle, told in one place. Three parties take part:
 *
 *   the driver    stops the world, waits for the worker, then sweeps
 *   the worker    captures what a snapshot would miss, forks it, lets the world go, and publishes
 *   the snapshot  marks, and judges or explains what is lost
 *
 * Without a snapshot the worker does its part too, with the world still stopped. */
#include "collect/cycle.h"

#include "collect/journal.h"
#include "collect/pace.h"
#include "collect/publish.h"
#include "collect/turn.h"
#include "heap/usage.h"
#include "os/clock.h"
#include "os/cpu.h"
#include "os/headroom.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "reclaim/sweep.h"
#include "world/snapshot.h"

#include <unistd.h>

enum {
    /* Below this, marking takes about as long as a fork. */
    SNAPSHOT_FROM = 2 << 20,
    LEAST_HEADROOM = 16 << 20,
    ATTEMPTS_AT_A_REPORT = 3,
};

/* What one cycle finds. It and all that it points to lie in one arena, which a snapshot sends back
 * whole. A collection's is kept until the next one has read it. */
struct verdict {
    struct probation probation;
    struct explanation reclaimed; /* everything that has been swept */
    /* The same with the doomed blocks; for a report, with all that is lost now. */
    struct explanation proposed;
    size_t doomed_count;
    struct record_amount reachable;
    const struct study *study;
    struct ranges unfrozen;
    const char *doubt;
    bool needs_retry; /* the snapshot lacked memory that had not been copied */
};

struct cycle {
    const struct ending *report; /* NULL for a collection */
    enum record_trigger trigger;
    struct arena scratch, *result;
    struct world world;
    struct roots roots;
    struct verdict *verdict;
    const char *failure;
    struct words swept;
};

struct collector_settings collector_settings;

static const char no_memory[] = "there was no memory for the check";
static const char no_maps[] = "/proc/self/maps could not be read";
static const char snapshot_lost[] = "the snapshot was killed or ran short of memory";
static const char superseded[] = "the process had other things to do";

static struct os_task worker;
static const char *_Atomic stood_down;
static bool ended;

/* All of this belongs to the holder of the turn. */
static struct history {
    struct arena verdict_arenas[2], arena;
    struct arena *last_arena;
    struct verdict last;
    struct map answers;     /* of the rules, by stack */
    struct ranges unfrozen; /* private memory that a fork does not copy */
    bool avoid_snapshot;    /* once, after one has failed */
} history;

static void judge(struct cycle *cycle, struct census *census)
{
    struct verdict *verdict = cycle->verdict;
    struct found_blocks doomed = { .arena = &cycle->scratch };
    struct sweep_terms terms = { .answers = collector_settings.has_rules ? &history.answers : NULL,
                                 .special = &cycle->roots.special };
    if (collector_settings.mode == RECORD_CHECKING)
        return;
    probation_decide(&verdict->probation, &census->marker, &terms, &doomed);
    verdict->doomed_count = doomed.count;
    if (collector_settings.mode == RECORD_RECLAIMING)
        explain_lost(&verdict->proposed, &doomed, true, &cycle->scratch, &cycle->roots.pagemap);
}

static void explain(struct cycle *cycle, struct census *census)
{
    struct explanation *explanation = &cycle->verdict->proposed;
    explain_lost(explanation, &census->lost, false, &cycle->scratch, &cycle->roots.pagemap);
    vector_each(found, &census->possible)
        explanation_add_plain(explanation, *found, RECORD_POSSIBLE);
    vector_each(found, &census->streams)
        explanation_add_plain(explanation, *found,
                              tag_has_state(found->tag, BLOCK_DIRECTORY) ? RECORD_DIRECTORY
                                                                         : RECORD_STREAM);
    if (cycle->report->study)
        cycle->verdict->study =
            cycle->report->study(cycle->report, &cycle->roots, census, cycle->result);
}

static void analyse(struct cycle *cycle)
{
    struct verdict *verdict = cycle->verdict;
    struct census census;
    roots_find(&cycle->roots);
    census_take(&census, &cycle->roots);
    verdict->reachable = census.reachable;
    verdict->doubt = cycle->roots.doubt;
    history.last.reclaimed.with_contents = collector_settings.show_contents;
    explanation_init(&verdict->reclaimed, cycle->result, &history.last.reclaimed);
    explanation_init(&verdict->proposed, cycle->result, &history.last.reclaimed);
    if (!cycle->report || history.last_arena)
        probation_review(&verdict->probation, cycle->result, &history.last.probation, &census);
    if (cycle->report)
        explain(cycle, &census);
    else
        judge(cycle, &census);
}

static void analyse_in_snapshot(void *argument)
{
    struct cycle *cycle = argument;
    struct verdict *verdict = cycle->verdict;
    struct ranges uncopied = { .arena = &cycle->scratch };
    verdict->unfrozen.arena = cycle->result;
    if (!roots_find_unfrozen(&cycle->roots, &verdict->unfrozen))
        arena_abandon();
    vector_each(range, &verdict->unfrozen)
        ranges_add_difference(&uncopied, *range, &history.unfrozen);
    verdict->needs_retry = uncopied.count > 0;
    if (!verdict->needs_retry)
        analyse(cycle);
}

static bool should_give_up(void *argument)
{
    struct cycle *cycle = argument;
    struct arena arena = { 0 };
    if (turn_is_wanted_urgently())
        cycle->failure = superseded;
    else if (os_memory_headroom(&arena) < LEAST_HEADROOM)
        cycle->failure = snapshot_lost;
    arena_release(&arena);
    return cycle->failure;
}

static bool wants_snapshot(struct cycle *cycle)
{
    bool avoided = history.avoid_snapshot;
    history.avoid_snapshot = false;
    /* The program may write every page while the snapshot lives. */
    return !avoided && (!cycle->report || cycle->report->kind == RECORD_RUNNING) &&
           cycle->trigger != RECORD_BY_PRESSURE && (cycle->report || !pace_is_outrun()) &&
           os_task_owns_descriptors() && usage_in_use() >= SNAPSHOT_FROM &&
           !ranges_overlap(&history.unfrozen, (struct range){ OS_HEAP_START, OS_WINDOW_END }) &&
           os_memory_headroom(&cycle->scratch) / 3 * 2 >=
               os_private_resident_bytes(&cycle->scratch) + LEAST_HEADROOM;
}

/* Blocks born from here on are told from those that this collection has seen. */
static void resume_world(struct cycle *cycle)
{
    if (!(safepoint.stops & 1) || (cycle->report && cycle->report->at_once))
        return;
    if (!cycle->report) {
        heap_space.collection++;
        pace_note_stop(os_now() - cycle->world.stopped_at);
    }
    world_resume(&cycle->world);
}

static void await_snapshot(struct cycle *cycle, struct snapshot *snapshot)
{
    resume_world(cycle);
    if (!snapshot_finish(snapshot, cycle->result, should_give_up, cycle)) {
        cycle->failure = cycle->failure ? cycle->failure : snapshot_lost;
        history.avoid_snapshot = cycle->failure == snapshot_lost;
    } else if (cycle->verdict->needs_retry) {
        history.unfrozen.arena = &history.arena;
        history.unfrozen.count = 0;
        vector_append(&history.unfrozen, cycle->verdict->unfrozen.items,
                      cycle->verdict->unfrozen.count);
    }
}

/* A report may have to be written to standard error. */
static void close_descriptors(const struct cycle *cycle)
{
    if (cycle->report && os_task_owns_descriptors())
        procfs_reopen_standard_error();
    os_task_close_descriptors(cycle->report ? STDERR_FILENO : -1);
}

static void examine(void *argument)
{
    struct cycle *cycle = argument;
    struct snapshot snapshot;
    cycle->verdict = arena_allocate(cycle->result, sizeof *cycle->verdict);
    os_open_protection_keys();
    roots_capture_kernel(&cycle->roots);
    close_descriptors(cycle);
    if (wants_snapshot(cycle)) {
        if (roots_capture_memory(&cycle->roots, &history.unfrozen) &&
            snapshot_start(&snapshot, analyse_in_snapshot, cycle, cycle->result)) {
            await_snapshot(cycle, &snapshot);
            return;
        }
        cycle->roots.at_stop.count = 0;
    }
    if (roots_capture_memory(&cycle->roots, NULL))
        analyse(cycle);
    else
        cycle->failure = no_maps;
}

static bool succeeded(const struct cycle *cycle)
{
    return !cycle->failure && !cycle->verdict->needs_retry;
}

static void publish(void *argument)
{
    struct cycle *cycle = argument;
    const struct ending *ending = cycle->report;
    struct findings findings = { .sites = &history.last.probation.sites };
    if (!cycle->failure)
        findings = (struct findings){ &cycle->verdict->proposed, cycle->verdict->reachable,
                                      &cycle->verdict->probation.sites, cycle->verdict->study };
    publish_findings(
        &cycle->scratch,
        (struct delivery){ ending->kind == RECORD_RUNNING ? RECORD_INTERIM : RECORD_FINAL,
                           ending->kind, .status = ending->status },
        &findings);
}

static void ask_rules(void *argument)
{
    struct cycle *cycle = argument;
    history.answers.arena = &history.arena;
    publish_query(&cycle->scratch, &cycle->verdict->probation.unasked, &history.answers);
}

static void work(void *argument)
{
    struct cycle *cycle = argument;
    roots_init(&cycle->roots, &cycle->scratch, &cycle->world);
    if (!arena_try(examine, cycle))
        cycle->failure = no_memory;
    roots_release(&cycle->roots);
    resume_world(cycle);
    arena_release(&cycle->scratch);
    if (!succeeded(cycle))
        return;
    if (cycle->verdict->doubt)
        journal_remark(RECORD_ROOTS_UNKNOWN, cycle->verdict->doubt);
    if (cycle->report && !arena_try(publish, cycle))
        cycle->failure = no_memory;
    else if (!cycle->report && cycle->verdict->probation.unasked.count > 0)
        arena_try(ask_rules, cycle);
}

static void attempt(struct cycle *cycle)
{
    cycle->result = &history.verdict_arenas[history.last_arena == history.verdict_arenas];
    arena_release(cycle->result);
    if (current_thread)
        usage_settle(&current_thread->usage);
    cycle->failure = world_stop(&cycle->world, &cycle->scratch, &worker);
    if (!cycle->failure && !os_task_run(&worker, work, cycle))
        cycle->failure = no_memory;
    if (cycle->failure)
        world_resume(&cycle->world);
    arena_release(&cycle->scratch);
}

static void sweep(void *argument)
{
    struct cycle *cycle = argument;
    struct verdict *verdict = cycle->verdict;
    bool for_real = collector_settings.mode == RECORD_RECLAIMING;
    if (verdict->doomed_count == 0 || !sweep_confirm(&verdict->probation))
        return;
    vector_reserve(&cycle->swept, verdict->doomed_count);
    struct record_amount amount = sweep_claim(&verdict->probation, for_real ? &cycle->swept : NULL);
    journal.totals.reclaimed.blocks += amount.blocks;
    journal.totals.reclaimed.bytes += amount.bytes;
    verdict->reclaimed = verdict->proposed;
}

static void conclude(struct cycle *cycle, struct cycle_outcome *outcome)
{
    struct record_amount before = journal.totals.reclaimed;
    arena_try(sweep, cycle);
    if (history.last_arena)
        arena_release(history.last_arena);
    history.last_arena = cycle->result;
    history.last = *cycle->verdict;

    const struct probation *probation = &history.last.probation;
    *outcome = (struct cycle_outcome){
        .finished = true,
        .live_bytes = history.last.reachable.bytes,
        .newly_lost_bytes = probation->newly_lost_bytes,
        .reclaimed = { journal.totals.reclaimed.blocks - before.blocks,
                       journal.totals.reclaimed.bytes - before.bytes },
    };
    vector_each(site, &probation->sites.list)
        outcome->found_steady_loss |= site->keeps_losing && site->lost_more && !site->misuses;
    journal.totals.collections[cycle->trigger]++;
    journal_add_moment(outcome->live_bytes, probation->lost_bytes, cycle->world.pause_ns);
}

struct collection {
    struct cycle cycle;
    struct cycle_outcome outcome;
};

static long collect(void *argument)
{
    struct collection *collection = argument;
    struct cycle *cycle = &collection->cycle;
    attempt(cycle);
    journal_add_pause(cycle->world.pause_ns);
    if (!cycle->failure && cycle->verdict->needs_retry) {
        attempt(cycle);
        journal_add_pause(cycle->world.pause_ns);
    }
    if (succeeded(cycle)) {
        conclude(cycle, &collection->outcome);
    } else if (cycle->failure && cycle->failure != superseded) {
        journal.totals.dropped++;
        journal_remark(RECORD_DROPPED, cycle->failure);
    }
    return 0;
}

/* No handler of the program's may run on the driver: it would wait for its own stop to end. */
static void drive(bool urgent, const struct parking *parking, long (*job)(void *), void *argument)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    bool taken = turn_take(urgent);
    if (!ended)
        safepoint_run_parked(parking, job, argument);
    if (taken)
        turn_give();
    os_set_signal_mask(mask);
}

struct cycle_outcome cycle_collect(enum record_trigger trigger)
{
    struct arena arena = { 0 };
    struct collection collection = { .cycle = { .trigger = trigger, .swept.arena = &arena } };
    if (!stood_down)
        drive(false, NULL, collect, &collection);
    sweep_return(&collection.cycle.swept);
    arena_release(&arena);
    return collection.outcome;
}

static void publish_failure(void *cycle)
{
    close_descriptors(cycle);
    arena_try(publish, cycle);
}

static long report(void *argument)
{
    struct cycle *cycle = argument;
    cycle->failure = stood_down;
    for (int attempts = 0; !stood_down && attempts < ATTEMPTS_AT_A_REPORT; attempts++) {
        attempt(cycle);
        if (succeeded(cycle))
            break;
        cycle->failure = cycle->failure ? cycle->failure : snapshot_lost;
    }
    ended = cycle->report->kind != RECORD_RUNNING;
    if (cycle->failure) {
        journal_remark(ended ? RECORD_NOT_CHECKED : RECORD_DROPPED, cycle->failure);
        os_task_run(&worker, publish_failure, cycle);
    }
    /* The other threads stay stopped, so the caller must never unpark. */
    if (cycle->report->at_once)
        cycle->report->at_once(cycle->report);
    arena_release(&cycle->scratch);
    if (cycle->result)
        arena_release(cycle->result);
    return 0;
}

void cycle_report(const struct ending *ending)
{
    struct cycle cycle = { .report = ending, .trigger = RECORD_BY_REQUEST };
    drive(ending->kind != RECORD_RUNNING, ending->parking, report, &cycle);
}

void cycle_stand_down(const char *cause)
{
    const char *none = NULL;
    atomic_compare_exchange_strong(&stood_down, &none, cause);
}

bool cycle_has_stood_down(void)
{
    return stood_down;
}

void cycle_after_fork(void)
{
    arena_release_all();
    history = (struct history){ 0 };
    ended = false;
    turn_after_fork();
    journal_start();
}
