/* The cycle, told in one place. Three parties take part:
 *
 *   the driver    stops the world, waits for the worker, then applies the verdict
 *   the worker    captures what a snapshot would miss, forks it, lets the world go, and publishes
 *   the snapshot  marks, and judges or explains what is lost (verdict.c)
 *
 * Without a snapshot the worker does its part too, with the world still stopped. */
#include "collect/cycle.h"

#include "collect/journal.h"
#include "collect/pace.h"
#include "collect/publish.h"
#include "collect/survey.h"
#include "collect/triggers.h"
#include "collect/turn.h"
#include "collect/verdict.h"
#include "heap/huge_pages.h"
#include "heap/usage.h"
#include "os/clock.h"
#include "os/cpu.h"
#include "os/headroom.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "reclaim/exemptions.h"
#include "reclaim/finalizers.h"
#include "reclaim/generations.h"
#include "reclaim/sweep.h"
#include "reclaim/weak.h"
#include "world/snapshot.h"

#include <unistd.h>

enum {
    /* Below this, marking takes about as long as a fork. */
    SNAPSHOT_FROM = 2 << 20,
    LEAST_HEADROOM = 16 << 20,
    MOST_ATTEMPTS = 3,
};

struct collector_settings collector_settings;

static const char no_memory[] = "there was no memory for the check";
static const char no_maps[] = "/proc/self/maps could not be read";
static const char snapshot_lost[] = "the snapshot was killed or ran short of memory";
static const char starved[] = "a thread has had no processor since the last collection";
static const char superseded[] = "the process had other things to do";

static struct os_task worker;
static const char *_Atomic stood_down;
static bool ended, sent_final_record;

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
        verdict_reach(cycle);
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

/* The program's only thread waits for the answer anyway. */
static bool has_nobody_to_let_go(const struct cycle *cycle)
{
    size_t others = 0;
    vector_each(stopped, &cycle->world.threads)
        others += stopped->thread != current_thread && !finalizers_run_on(stopped->thread->pointer);
    return !cycle->report && current_thread && others == 0;
}

static bool wants_snapshot(struct cycle *cycle)
{
    bool avoided = history.avoid_snapshot;
    history.avoid_snapshot = false;
    /* The program may write every page while the snapshot lives. */
    return !avoided && !has_nobody_to_let_go(cycle) &&
           (!cycle->report || cycle->report->kind == RECORD_RUNNING) &&
           cycle->order.trigger != RECORD_BY_PRESSURE &&
           (!cycle_is_collection(cycle) || !pace_is_outrun()) && os_task_owns_descriptors() &&
           usage_in_use() >= SNAPSHOT_FROM &&
           !ranges_overlap(&history.unfrozen, (struct range){ OS_HEAP_START, OS_WINDOW_END }) &&
           os_memory_headroom(&cycle->scratch) / 3 * 2 >=
               os_private_resident_bytes(&cycle->scratch) + LEAST_HEADROOM;
}

static bool ages_blocks(const struct cycle *cycle)
{
    return cycle->report ? cycle->report->study != NULL
                         : !cycle->inquiry && !cycle->order.follows_up;
}

/* Blocks born from here on are told from those that this collection has seen. */
static void resume_world(struct cycle *cycle)
{
    if (!(safepoint.stops & 1) || (cycle->report && cycle->report->at_once))
        return;
    heap_space.collection += ages_blocks(cycle);
    if (cycle_is_collection(cycle)) {
        weak_open_window();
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

static bool capture_memory(struct cycle *cycle, const struct ranges *unfrozen)
{
    if (!roots_capture_memory(&cycle->roots, unfrozen))
        return false;
    if (ages_blocks(cycle))
        generations_refresh(&cycle->roots.at_stop, history_retag);
    return true;
}

static void examine(void *argument)
{
    struct cycle *cycle = argument;
    struct snapshot snapshot;
    cycle->verdict = arena_allocate(cycle->result, sizeof *cycle->verdict);
    if (cycle_is_collection(cycle) && exempt_is_paused()) {
        cycle->failure = superseded;
        return;
    }
    roots_capture_kernel(&cycle->roots);
    close_descriptors(cycle);
    if (cycle->report && cycle->report->before_marking)
        cycle->report->before_marking();
    if (wants_snapshot(cycle)) {
        if (capture_memory(cycle, &history.unfrozen) &&
            snapshot_start(&snapshot, &cycle->roots.shared_files, analyse_in_snapshot, cycle,
                           cycle->result)) {
            await_snapshot(cycle, &snapshot);
            return;
        }
        cycle->roots.at_stop.count = 0;
    }
    if (capture_memory(cycle, NULL))
        verdict_reach(cycle);
    else
        cycle->failure = no_maps;
}

static bool succeeded(const struct cycle *cycle)
{
    return !cycle->failure && !cycle->verdict->needs_retry;
}

static bool is_final(const struct ending *ending)
{
    return ending->kind != RECORD_RUNNING || ending->replaces_last;
}

static void publish(void *argument)
{
    struct cycle *cycle = argument;
    const struct ending *ending = cycle->report;
    struct findings findings = { .sites = &history.last.probation.sites };
    if (!cycle->failure)
        findings = (struct findings){ &cycle->verdict->proposed, cycle->verdict->reachable,
                                      &cycle->verdict->probation.sites,
                                      .zombies = &cycle->verdict->zombies,
                                      .study = cycle->verdict->study };
    findings.failure = cycle->failure;
    findings.pause_ns = cycle->world.pause_ns;
    findings.deliver = ending->deliver;
    publish_findings(&cycle->scratch,
                     (struct delivery){ is_final(ending) ? RECORD_FINAL : RECORD_INTERIM,
                                        ending->kind, .status = ending->status },
                     &findings);
}

static void ask_rules(void *argument)
{
    struct cycle *cycle = argument;
    history_ask_rules(&cycle->scratch, &cycle->verdict->probation.unasked.stacks);
}

static void take_answer(void *argument)
{
    struct cycle *cycle = argument;
    cycle->inquiry->take(cycle->inquiry, cycle->verdict->answer, &cycle->scratch);
}

static void work(void *argument)
{
    struct cycle *cycle = argument;
    roots_init(&cycle->roots, &cycle->scratch, &cycle->world);
    cycle->roots.wary =
        cycle_is_collection(cycle) && !cycle->order.is_programs && !cycle->order.seeks_great_loss;
    if (!arena_try(examine, cycle))
        cycle->failure = no_memory;
    roots_release(&cycle->roots);
    resume_world(cycle);
    arena_release(&cycle->scratch);
    if (cycle_is_collection(cycle)) {
        trigger_measure_headroom();
        heap_read_huge_page_setting();
    }
    if (!succeeded(cycle))
        return;
    if (cycle->verdict->doubt)
        journal_remark(RECORD_ROOTS_UNKNOWN, cycle->verdict->doubt);
    if (cycle->report && !arena_try(publish, cycle))
        cycle->failure = no_memory;
    else if (cycle->inquiry)
        arena_try(take_answer, cycle);
    else if (!cycle->report && cycle->verdict->probation.unasked.stacks.count > 0)
        arena_try(ask_rules, cycle);
}

static const char *stop_world(struct cycle *cycle)
{
    bool confirms = cycle_is_collection(cycle) && history.last.probation.suspects.count > 0 &&
                    collector_settings.mode != RECORD_CHECKING;
    for (uint64_t rest = OS_MILLISECOND; rest < OS_SECOND; rest *= 2) {
        const char *failure = world_stop(&cycle->world, &cycle->scratch, &worker);
        if (failure || !cycle_is_collection(cycle) || !world_has_stalled_thread(&cycle->world) ||
            !confirms)
            return failure;
        world_resume(&cycle->world);
        journal_add_pause(cycle->world.pause_ns);
        os_sleep(rest);
    }
    return starved;
}

static void attempt(struct cycle *cycle)
{
    cycle->result = &history.verdict_arenas[history.last_arena == history.verdict_arenas];
    arena_release(cycle->result);
    if (current_thread)
        usage_settle(&current_thread->usage);
    journal_note_hung_finalizer();
    cycle->failure = stop_world(cycle);
    if (!cycle->failure && !os_task_run(&worker, work, cycle))
        cycle->failure = no_memory;
    if (cycle->failure)
        world_resume(&cycle->world);
    if (cycle_is_collection(cycle))
        journal_add_pause(cycle->world.pause_ns);
    arena_release(&cycle->scratch);
}

/* A snapshot may first show what it lacks, and then be lost; the last attempt is made in place. */
static void attempt_in_full(struct cycle *cycle)
{
    int attempts = 0;
    do
        attempt(cycle);
    while (++attempts < MOST_ATTEMPTS &&
           (cycle->failure ? cycle->failure == snapshot_lost : cycle->verdict->needs_retry));
}

static long collect(void *argument)
{
    struct cycle *cycle = argument;
    history.any_site |= cycle->order.is_programs;
    attempt_in_full(cycle);
    if (succeeded(cycle)) {
        verdict_apply(cycle);
    } else if (cycle->failure && cycle->failure != superseded) {
        journal.totals.dropped++;
        journal_remark(RECORD_DROPPED, cycle->failure);
    }
    weak_shut_window();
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

struct cycle_outcome cycle_collect(struct order order)
{
    struct arena arena = { 0 };
    struct cycle cycle = { .order = order, .swept.arena = &arena };
    if (!stood_down && !exempt_is_paused())
        drive(false, order.parking, collect, &cycle);
    if (attachments.last != ATTACHMENT_NONE)
        vector_each(start, &cycle.swept)
            attachments_forget(*start);
    sweep_return(&cycle.swept);
    arena_release(&arena);
    return cycle.outcome;
}

static long inquire(void *argument)
{
    struct cycle *cycle = argument;
    for (int failures = 0; !stood_down && failures < MOST_ATTEMPTS;) {
        cycle->inquiry->again = false;
        attempt(cycle);
        bool answered = succeeded(cycle);
        arena_release(cycle->result);
        if (answered && !cycle->inquiry->again)
            break;
        failures += !answered;
    }
    return 0;
}

void cycle_inquire(struct inquiry *inquiry)
{
    struct cycle cycle = { .inquiry = inquiry, .order.trigger = RECORD_BY_REQUEST };
    drive(false, inquiry->parking, inquire, &cycle);
}

static void publish_failure(void *cycle)
{
    close_descriptors(cycle);
    arena_try(publish, cycle);
}

static bool gives_way(const struct cycle *cycle)
{
    return cycle->failure == superseded && cycle->report->deliver;
}

static long report(void *argument)
{
    struct cycle *cycle = argument;
    if (sent_final_record) {
        ended = cycle->report->kind != RECORD_RUNNING;
        return 0;
    }
    cycle->outcome.finished = true;
    sent_final_record = is_final(cycle->report);
    cycle->failure = stood_down;
    for (int attempts = 0; !stood_down && attempts < MOST_ATTEMPTS; attempts++) {
        attempt(cycle);
        if (succeeded(cycle) || gives_way(cycle))
            break;
        cycle->failure = cycle->failure ? cycle->failure : snapshot_lost;
    }
    ended = cycle->report->kind != RECORD_RUNNING;
    if (cycle->failure && !gives_way(cycle)) {
        journal_remark(sent_final_record ? RECORD_NOT_CHECKED : RECORD_DROPPED, cycle->failure);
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

bool cycle_report(const struct ending *ending)
{
    struct cycle cycle = { .report = ending, .order.trigger = RECORD_BY_REQUEST };
    drive(ending->kind != RECORD_RUNNING, ending->parking, report, &cycle);
    return cycle.outcome.finished;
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
    ended = sent_final_record = false;
    weak_shut_window();
    survey_after_fork();
    turn_after_fork();
    journal_start();
}
