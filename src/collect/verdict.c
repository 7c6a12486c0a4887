#include "collect/verdict.h"

#include "collect/journal.h"
#include "collect/publish.h"
#include "heap/usage.h"
#include "reclaim/exemptions.h"
#include "reclaim/quarantine.h"
#include "reclaim/sweep.h"

#include <stdlib.h>

/* From this much, a loss is worth looking for without the dead stack. */
enum { GREAT_LOSS = 16 << 20 };

struct history history;

static const struct map *rule_answers(void)
{
    return collector_settings.has_rules ? &history.answers : NULL;
}

static void count_blocks(struct verdict *verdict, const struct census *census)
{
    verdict->lost.blocks = census->lost.count;
    verdict->lost.bytes = census->lost_bytes;
    verdict->blocks_in_use = census->marker.marked.blocks + census->lost.count;
    verdict->blocks_made = threads_count_allocations();
}

static void doom(struct cycle *cycle, struct census *census)
{
    struct verdict *verdict = cycle->verdict;
    struct found_blocks doomed = { .arena = &cycle->scratch };
    struct sweep_terms terms = { rule_answers(), &cycle->roots.special, history.any_site };
    probation_decide(&verdict->probation, &census->marker, &terms, &doomed);
    if (terms.answers)
        held_list_unasked(&verdict->held, census, terms.answers, &verdict->probation.unasked);
    verdict->doomed_count = doomed.count;
    if (collector_settings.mode == RECORD_RECLAIMING)
        explain_lost(&verdict->proposed, &doomed, true, &cycle->scratch, &cycle->roots.pagemap);
}

static void judge(struct cycle *cycle, struct census *census)
{
    struct verdict *verdict = cycle->verdict;
    count_blocks(verdict, census);
    if (collector_settings.close_streams)
        held_spare_guarded(census, &history.last.probation.sites, rule_answers());
    held_find(&verdict->held, cycle->result, census, &cycle->roots);
    probation_review(&verdict->probation, cycle->result, &history.last.probation, census);
    quarantine_keep_held(census);
    if (collector_settings.mode != RECORD_CHECKING)
        doom(cycle, census);
    verdict->unheld_zombies.arena = cycle->result;
    quarantine_find_unheld(census, &verdict->unheld_zombies);
}

static void explain(struct cycle *cycle, struct census *census)
{
    struct explanation *explanation = &cycle->verdict->proposed;
    if (history.last_arena)
        probation_review(&cycle->verdict->probation, cycle->result, &history.last.probation,
                         census);
    explain_lost(explanation, &census->lost, false, &cycle->scratch, &cycle->roots.pagemap);
    vector_each(found, &census->possible)
        explanation_add_plain(explanation, *found, RECORD_POSSIBLE);
    vector_each(found, &census->streams)
        explanation_add_plain(explanation, *found, stream_kind(found->tag));
    zombies_find(&cycle->verdict->zombies, cycle->result, &cycle->roots, census);
    if (cycle->report->study)
        cycle->verdict->study =
            cycle->report->study(cycle->report, &cycle->roots, census, cycle->result);
}

void verdict_reach(struct cycle *cycle)
{
    struct verdict *verdict = cycle->verdict;
    struct census census;
    roots_find(&cycle->roots);
    held_add_roots(&cycle->roots);
    exempt_declare_roots(&cycle->roots);
    verdict->doubt = cycle->roots.doubt;
    if (cycle->inquiry) {
        verdict->answer = cycle->inquiry->look(cycle->inquiry, &cycle->roots, cycle->result);
        return;
    }
    census_take(&census, &cycle->roots, cycle->report ? NULL : held_will_close);
    verdict->reachable = census.reachable;
    history.last.reclaimed.with_contents = collector_settings.show_contents;
    explanation_init(&verdict->reclaimed, cycle->result, &history.last.reclaimed);
    explanation_init(&verdict->proposed, cycle->result, &history.last.reclaimed);
    if (cycle->report)
        explain(cycle, &census);
    else
        judge(cycle, &census);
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
    struct cycle *cycle = argument;
    struct verdict *verdict = cycle->verdict;
    bool for_real = collector_settings.mode == RECORD_RECLAIMING;
    if (verdict->doomed_count == 0 || !sweep_confirm(&verdict->probation))
        return;
    vector_reserve(&cycle->swept, verdict->doomed_count);
    struct record_amount amount = sweep_claim(&verdict->probation, for_real ? &cycle->swept : NULL);
    journal.totals.reclaimed.blocks += amount.blocks;
    journal.totals.reclaimed.bytes += amount.bytes;
    cycle->outcome.reclaimed = amount;
    verdict->reclaimed = verdict->proposed;
    if (for_real)
        note_swept_for_counts(&verdict->probation, amount.blocks);
}

static void release_zombies(void *argument)
{
    struct cycle *cycle = argument;
    cycle->outcome.released_bytes =
        quarantine_release(&cycle->verdict->unheld_zombies, &cycle->swept);
}

static void settle(void *argument)
{
    struct cycle *cycle = argument;
    struct verdict *verdict = cycle->verdict;
    struct settlement settlement = { .closed.arena = &cycle->scratch,
                                     .explanation = &verdict->reclaimed };
    held_settle(&verdict->held, rule_answers(), &settlement);
    cycle->outcome.weak_cleared = settlement.weak_cleared;
    cycle->outcome.finalizers_queued = settlement.finalizers_queued;
    cycle->outcome.streams_on_probation = settlement.streams_on_probation;
    journal.totals.streams_closed += settlement.closed.count;
}

void verdict_apply(struct cycle *cycle)
{
    struct cycle_outcome *outcome = &cycle->outcome;
    const struct probation *probation = &cycle->verdict->probation;
    outcome->found_great_loss = probation->lost_bytes >= GREAT_LOSS;
    if (!exempt_is_paused() && (outcome->found_great_loss || !cycle->order.seeks_great_loss)) {
        if (!cycle->order.leaves_heap) {
            arena_try(sweep, cycle);
            arena_try(release_zombies, cycle);
        }
        arena_try(settle, cycle);
    }
    arena_release(&cycle->scratch);
    if (history.last_arena)
        arena_release(history.last_arena);
    history.last_arena = cycle->result;
    history.last = *cycle->verdict;

    outcome->finished = true;
    outcome->live_bytes = history.last.reachable.bytes;
    outcome->newly_lost_bytes = probation->newly_lost_bytes;
    outcome->lost_bytes = probation->lost_bytes;
    vector_each(site, &probation->sites.list)
        outcome->found_steady_loss |= site->keeps_losing && site->lost_more && !site->misuses;

    journal.totals.collections[cycle->order.trigger] += !cycle->order.follows_up;
    journal.live = history.last.reachable;
    journal.lost = history.last.lost;
    if (collector_settings.mode == RECORD_RECLAIMING) {
        journal.lost.blocks -= outcome->reclaimed.blocks;
        journal.lost.bytes -= outcome->reclaimed.bytes;
    }
    uint64_t left = history.last.blocks_in_use - (history.last.lost.blocks - journal.lost.blocks);
    if (history.last.blocks_made > left)
        journal.dead_blocks = history.last.blocks_made - left;
    journal_add_moment(outcome->live_bytes, probation->lost_bytes, cycle->world.pause_ns);
}

static int compare_starts(const void *one, const void *other)
{
    uintptr_t first = ((const struct found_block *)one)->start;
    uintptr_t second = ((const struct found_block *)other)->start;
    return (first > second) - (first < second);
}

/* Each item starts with a found_block. */
static struct found_block *search(struct found_block found, void *items, size_t count, size_t size)
{
    struct found_block *match = count ? bsearch(&found, items, count, size, compare_starts) : NULL;
    return match && match->tag == found.tag ? match : NULL;
}

struct found_block *history_find_counted(struct found_block found)
{
    return search(found, history.counted.items, history.counted.count, sizeof found);
}

void history_retag(struct found_block found, block_tag tag)
{
    _Static_assert(offsetof(struct suspect, found) == 0, "a suspect is searched as a found block");
    const struct suspects *suspects = &history.last.probation.suspects;
    struct found_block *counted = history_find_counted(found);
    struct found_block *suspect =
        search(found, suspects->items, suspects->count, sizeof *suspects->items);
    if (counted)
        counted->tag = tag;
    if (suspect)
        suspect->tag = tag;
}

void history_ask_rules(struct arena *scratch, const struct indexes *stacks)
{
    history.answers.arena = &history.arena;
    publish_query(scratch, stacks, &history.answers);
}
