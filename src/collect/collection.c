#include "collect/collection.h"

#include "collect/examination.h"
#include "collect/history.h"
#include "collect/journal.h"
#include "collect/pace.h"
#include "collect/settings.h"
#include "collect/spilling.h"
#include "collect/triggers.h"
#include "heap/huge_pages.h"
#include "os/clock.h"
#include "reclaim/exemptions.h"
#include "reclaim/quarantine.h"
#include "reclaim/sweep.h"
#include "reclaim/weak.h"
#include "spill/hazards.h"

/* From this much, a loss is worth looking for without the dead stack. */
enum { GREAT_LOSS = 16 << 20 };

struct collection {
    struct examination examination;
    struct collection_request request;
    struct collection_result *result;
    struct words swept;
    struct collection_outcome outcome;
};

static const struct map *rule_answers(void)
{
    return collector_settings.has_rules ? &history.answers : NULL;
}

/* A program that asks for collections was written for a collector, and has its blocks freed. */
static bool frees_blocks(void)
{
    return collector_settings.mode == RECORD_RECLAIMING &&
           (!collector_settings.spills || history.any_site);
}

/* Writing a block off does none, and one stale word could bring a whole list back from disk. */
static bool can_do_harm(void)
{
    return !collector_settings.spills || frees_blocks() || collector_settings.quarantine ||
           attachments.last != ATTACHMENT_NONE;
}

static enum failure_cause prepare(struct examination *examination)
{
    const struct collection *collection = (struct collection *)examination;
    bool confirms = history.last.probation.suspects.count > 0 && frees_blocks();
    if (world_has_stalled_thread(&examination->world) && confirms)
        return FAILURE_STALLED_THREAD;
    examination->in_place =
        (collection->request.trigger == RECORD_BY_PRESSURE && !spilling_has_cold_pages()) ||
        pace_is_outrun() || examination_has_nobody_to_let_go(examination);
    return exempt_is_paused() ? FAILURE_SUPERSEDED : FAILURE_NONE;
}

static void doom(struct examination *examination, struct collection_result *result,
                 struct census *census)
{
    struct found_blocks doomed = { .arena = &examination->scratch };
    struct sweep_terms terms = { rule_answers(), &examination->roots.special, history.any_site };
    probation_decide(&result->probation, &census->marker, &terms, &doomed);
    if (BILGE_CHECKING)
        probation_check(&result->probation, census, &doomed);
    result->doomed_count = doomed.count;
    explain_lost(&result->proposed, &doomed, true, &examination->scratch,
                 &examination->roots.pagemap);
}

static void *judge(struct examination *examination)
{
    struct arena *arena = examination->result;
    struct collection_result *result = arena_allocate(arena, sizeof *result);
    struct census census;
    census_take(&census, &examination->roots, held_will_close);
    history_start_explanation(&result->reclaimed, arena);
    history_start_explanation(&result->proposed, arena);
    result->reachable = census.reachable;
    result->lost = (struct record_amount){ census.lost.count, census.lost_bytes };
    result->blocks_in_use = census.marker.marked.blocks + census.lost.count;
    result->blocks_made = threads_count_allocations();
    if (collector_settings.close_streams)
        held_spare_guarded(&census, &history.last.probation.sites, rule_answers());
    held_find(&result->held, arena, &census, &examination->roots);
    struct unasked unasked = unasked_on(arena);
    quarantine_keep_held(&census);
    if (collector_settings.mode != RECORD_CHECKING && rule_answers())
        held_list_unasked(&result->held, &census, rule_answers(), &unasked);
    if (collector_settings.spills && !frees_blocks())
        losses_choose(&result->losses, arena, &census, &examination->roots, rule_answers(),
                      &unasked, &result->proposed);
    probation_review(&result->probation, arena, &history.last.probation, &census);
    result->probation.unasked = unasked;
    if (frees_blocks())
        doom(examination, result, &census);
    result->unheld_zombies.arena = arena;
    quarantine_find_unheld(&census, &result->unheld_zombies);
    return result;
}

static void before_resume(struct examination *examination)
{
    weak_open_window();
    pace_note_stop(os_now() - examination->world.stopped_at);
}

static void ask_rules(void *argument)
{
    struct collection *collection = argument;
    history_ask_rules(&collection->examination.scratch,
                      &collection->result->probation.unasked.stacks);
}

/* These need a worker's descriptors. The collection stands without their answers. */
static void ask_outside(struct examination *examination, void *found)
{
    struct collection *collection = (struct collection *)examination;
    collection->result = found;
    trigger_measure_headroom();
    if (examination->roots.doubt)
        hazards_expect_pins();
    heap_read_huge_page_setting();
    if (collection->result->probation.unasked.stacks.count > 0)
        arena_try(ask_rules, collection);
}

static void note_swept_for_counts(const struct probation *probation, size_t swept)
{
    history.swept_uncounted += swept;
    if (history.counted.count > 0)
        vector_each(suspect, &probation->suspects)
            history.swept_uncounted -=
                suspect->standing == SUSPECT_SWEPT && history_find_counted(suspect->found);
}

static void sweep(void *argument)
{
    struct collection *collection = argument;
    struct collection_result *result = collection->result;
    if (result->doomed_count == 0 || !sweep_confirm(&result->probation))
        return;
    vector_reserve(&collection->swept, result->doomed_count);
    struct record_amount amount = sweep_claim(&result->probation, &collection->swept);
    ASSERT(amount.blocks <= result->doomed_count);
    record_amount_add(&journal.totals.reclaimed, amount);
    collection->outcome.reclaimed = amount;
    result->reclaimed = result->proposed;
    note_swept_for_counts(&result->probation, amount.blocks);
}

/* They count as reclaimed only when their pages have left. */
static void write_off(struct collection *collection)
{
    struct collection_result *result = collection->result;
    const struct new_losses *losses = &result->losses;
    bool dry_run = collector_settings.mode == RECORD_DRY_RUN;
    if (losses->withheld >= GREAT_LOSS)
        journal_remark(RECORD_NOT_RECLAIMED, hazard_of_special_pages);
    if (losses->blocks.count + losses->reached.count == 0 || !chunks_make_records())
        return;
    losses_write_off(losses);
    if (losses->blocks.count == 0)
        return;
    spilling_note_losses();
    if (dry_run)
        record_amount_add(&journal.totals.reclaimed, losses->amount);
    collection->outcome.reclaimed = losses->amount;
    collection->outcome.newly_lost_bytes = losses->occupied;
    result->reclaimed = result->proposed;
    vector_each(found, &losses->blocks)
        history.swept_uncounted += !losses->in_doubt && !history_find_counted(*found);
}

static void release_zombies(void *argument)
{
    struct collection *collection = argument;
    collection->outcome.released_bytes =
        quarantine_release(&collection->result->unheld_zombies, &collection->swept);
}

static void settle(void *argument)
{
    struct collection *collection = argument;
    struct settlement settlement = { .closed.arena = &collection->examination.scratch,
                                     .explanation = &collection->result->reclaimed };
    held_settle(&collection->result->held, rule_answers(), &settlement);
    collection->outcome.weak_cleared = settlement.weak_cleared;
    collection->outcome.finalizers_queued = settlement.finalizers_queued;
    collection->outcome.streams_on_probation = settlement.streams_on_probation;
    journal.totals.streams_closed += settlement.closed.count;
}

static void apply(struct collection *collection)
{
    bool great_loss =
        collection->result->probation.lost_bytes + collection->result->losses.occupied >=
        GREAT_LOSS;
    collection->outcome.found_great_loss = great_loss;
    if (exempt_is_paused() || (collection->request.seeks_great_loss && !great_loss))
        return;
    if (!collection->request.leaves_heap) {
        write_off(collection);
        arena_try(sweep, collection);
        arena_try(release_zombies, collection);
    }
    arena_try(settle, collection);
    arena_release(&collection->examination.scratch);
}

static void remember(struct collection *collection)
{
    struct collection_outcome *outcome = &collection->outcome;
    const struct probation *probation = &collection->result->probation;
    if (history.last_arena)
        arena_release(history.last_arena);
    history.last_arena = collection->examination.result;
    history.last = *collection->result;

    outcome->finished = true;
    outcome->live_bytes = history.last.reachable.bytes;
    outcome->newly_lost_bytes += probation->newly_lost_bytes;
    outcome->lost_bytes = probation->lost_bytes + history.last.losses.occupied;
    vector_each(site, &probation->sites.list)
        outcome->found_steady_loss |= site->keeps_losing && site->lost_more && !site->misuses;

    journal.totals.collections[collection->request.trigger] += !collection->request.follows_up;
    journal.live = history.last.reachable;
    journal.lost = history.last.lost;
    if (collector_settings.mode == RECORD_RECLAIMING && !history.last.losses.in_doubt)
        record_amount_subtract(&journal.lost, outcome->reclaimed);
    uint64_t left = history.last.blocks_in_use - (history.last.lost.blocks - journal.lost.blocks);
    if (history.last.blocks_made > left)
        journal.dead_blocks = history.last.blocks_made - left;
    journal_add_moment(outcome->live_bytes, outcome->lost_bytes,
                       collection->examination.world.pause_ns);
}

static long run_collection(void *argument)
{
    struct collection *collection = argument;
    struct examination *examination = &collection->examination;
    examination->result = &history.result_arenas[history.last_arena == history.result_arenas];
    history.any_site |= collection->request.is_programs;
    if (activity_has_stood_down())
        return 0;
    if (examine(examination)) {
        apply(collection);
        remember(collection);
    } else if (examination->failure != FAILURE_SUPERSEDED) {
        journal.totals.dropped++;
        journal_remark(RECORD_DROPPED, failure_cause_text(examination->failure));
    }
    weak_end_window();
    return 0;
}

struct collection_outcome collect(struct collection_request request)
{
    static const struct examination_steps steps = { prepare, judge, before_resume, ask_outside,
                                                    NULL };
    struct arena arena = { 0 };
    struct collection collection = {
        .examination = { &steps,
                         .scans_dead_stack =
                             !request.is_programs && !request.seeks_great_loss && can_do_harm(),
                         .ages_blocks = !request.follows_up, .counts_pauses = true,
                         .gives_way = true },
        .request = request,
        .swept.arena = &arena,
    };
    if (!activity_has_stood_down() && !exempt_is_paused())
        examination_drive(run_collection, &collection, request.parking, false);
    if (attachments.last != ATTACHMENT_NONE)
        vector_each(start, &collection.swept)
            attachments_forget(*start);
    sweep_return(&collection.swept);
    arena_release(&arena);
    return collection.outcome;
}
