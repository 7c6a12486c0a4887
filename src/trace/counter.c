#include "trace/counter.h"

#include "report/load/catalog.h"
#include "report/symbols/counting.h"

#include <inttypes.h>
#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_INITIAL = 3, MOST_CHANGES = 20000, GIVER_FRAMES = 8, MOST_SEARCHED = 1 << 30 };

static const char any_other[] = "another reference may be the one that was not given back";

static void describe_change(struct subject *subject, const struct backtrace *backtrace,
                            struct change *change)
{
    change->depth = backtrace->count;
    for (size_t i = 0; i < backtrace->count; i++) {
        change->frames[i] = backtrace_frame(subject, backtrace->addresses[i]);
        change->tops[i] = backtrace->tops[i];
    }
}

static void append(struct candidate *candidate, const struct change *change)
{
    if (candidate->count == candidate->room) {
        candidate->room = 2 * candidate->room + 4;
        candidate->changes = xrealloc(candidate->changes, candidate->room * sizeof *change);
    }
    candidate->changes[candidate->count++] = *change;
}

static void note_birth(struct counter *counter, struct candidate *candidate,
                       const struct change *next)
{
    struct subject *subject = counter->quarry->subject;
    struct change birth = { .is_taken = true,
                            .stack = backtrace_stack(subject, &counter->first_owner) };
    describe_change(subject, &counter->first_owner, &birth);
    if (!counter->was_stored && birth.depth > 0 && birth.stack->frames[0] == birth.frames[0])
        birth.constructor_count = count_returned_constructors(&birth, next);
    describe_change(subject, &counter->birth, &birth);
    while (candidate->count < candidate->initial)
        append(candidate, &birth);
}

static bool frame_points_into(struct tracee *tracee, struct live_frames frames, size_t depth,
                              const struct heap_block *block)
{
    const struct live_frame *frame = &frames.items[depth];
    for (size_t number = 0; number < machine.register_count; number++)
        if (machine.preserved >> number & 1 && frame_uses_register(frames, depth, number) &&
            frame->general[number] - block->start < block->size)
            return true;
    for (uint64_t slot = frame->sp; slot < frame->top && slot - frame->sp < TRACEE_PAGE;
         slot += MACHINE_WORD)
        if (tracee_word(tracee, slot) - block->start < block->size &&
            !frame_slot_is_callers(frames, depth, slot))
            return true;
    return false;
}

/* The holder whose owner the innermost frames are working on, if that is only one. It may have
 * been cleared since the change before `last`. */
static uint64_t find_giver(struct subject *subject, const struct task *task,
                           const struct change *earlier, const struct change *last)
{
    struct live_frames frames = frames_unwind(subject, task, GIVER_FRAMES);
    for (size_t depth = 0; depth < frames.count; depth++) {
        uint64_t giver = 0;
        struct heap_block owner;
        for (const struct change *change = earlier; change <= last; change++)
            for (size_t i = 0; i < change->holder_count; i++) {
                if (change->holders[i] == giver ||
                    !blocks_find(subject, change->holders[i], &owner) ||
                    !frame_points_into(subject->tracee, frames, depth, &owner))
                    continue;
                if (giver)
                    return 0;
                giver = change->holders[i];
            }
        if (giver)
            return giver;
    }
    return 0;
}

static void take_census(struct counter *counter, struct change *change)
{
    if (change->has_holders || counter->bytes_searched > MOST_SEARCHED)
        return;
    counter->bytes_searched += search_cost(counter->quarry->subject);
    if (counter->bytes_searched > MOST_SEARCHED)
        return;
    struct holder holders[CHANGE_MOST_HOLDERS];
    size_t count = search_memory(counter->quarry, 0, holders, CHANGE_MOST_HOLDERS);
    change->has_holders = count < CHANGE_MOST_HOLDERS;
    for (size_t i = 0; change->has_holders && i < count; i++)
        change->holders[change->holder_count++] = holders[i].address;
}

/* Most references are given back at once, and are not worth keeping. But a function that has
 * returned a pointer may have returned a new owner. Half of the searching may go to finding out. */
static bool cancel_last(struct counter *counter, struct candidate *candidate,
                        const struct change *given)
{
    struct change *last = &candidate->changes[candidate->count - 1];
    enum cancellation cancellation = last->is_taken && candidate->count > candidate->initial
                                         ? changes_cancel(last, given)
                                         : CANCELS_NOT;
    if (cancellation == CANCELS_UNLESS_STORED && counter->bytes_searched < MOST_SEARCHED / 2)
        take_census(counter, last);
    if (cancellation == CANCELS_NOT || change_adds_holder(last - 1, last))
        return false;
    candidate->has_guessed |= cancellation == CANCELS_UNLESS_STORED && !last->has_holders;
    if (change_may_end_birth(candidate->changes, given))
        for (size_t i = 0; i < candidate->initial; i++)
            candidate->changes[i].rival = last->stack;
    candidate->count--;
    return true;
}

static void note_change(struct counter *counter, struct candidate *candidate,
                        const struct task *task, bool is_taken)
{
    struct subject *subject = counter->quarry->subject;
    candidate->went_up |= is_taken;
    candidate->went_down |= !is_taken;
    struct backtrace backtrace = backtrace_of_task(subject, task);
    struct change change = { .is_taken = is_taken };
    describe_change(subject, &backtrace, &change);
    if (candidate->count == 0)
        note_birth(counter, candidate, &change);
    struct change *last = &candidate->changes[candidate->count - 1];
    if (!is_taken && cancel_last(counter, candidate, &change))
        return;
    take_census(counter, last);
    if (is_taken)
        change.stack = backtrace_stack(subject, &backtrace);
    else
        change.giver = find_giver(subject, task, last - (candidate->count > 1), last);
    append(candidate, &change);
    if (candidate->count == MOST_CHANGES)
        counter_give_up(counter);
}

static void drop(struct candidate *candidate)
{
    free(candidate->changes);
    *candidate = (struct candidate){ 0 };
}

static size_t index_of(const struct counter *counter, uint64_t address)
{
    return (address - counter->quarry->block.start) / sizeof(uint32_t);
}

static void check(struct counter *counter, struct candidate *candidate, uint32_t value)
{
    if (value == candidate->value)
        return;
    const struct task *task =
        tracee_who_touched(counter->quarry->subject->tracee, candidate->address);
    bool is_step = value != 0 && (value == candidate->value + 1 || value == candidate->value - 1);
    if (task && is_step) {
        note_change(counter, candidate, task, value > candidate->value);
    } else if (!task && value != 0 && candidate->count > 0) {
        candidate->is_incomplete = true;
    } else {
        counter->is_refuted[index_of(counter, candidate->address)] = task != NULL;
        drop(candidate);
        return;
    }
    candidate->value = value;
}

/* Smaller is likelier. Counts lie near the start of an object, and start at one. */
static uint64_t rank(const struct counter *counter, const struct candidate *candidate)
{
    if (!candidate->address)
        return UINT64_MAX;
    uint64_t doubts = (uint64_t)!candidate->went_down << 3 | (uint64_t)!candidate->went_up << 2 |
                      (uint64_t)(candidate->address < counter->quarry->handle) << 1 |
                      (candidate->initial != 1);
    return doubts * COUNTER_WORDS + index_of(counter, candidate->address);
}

static void offer(struct counter *counter, struct candidate offered)
{
    struct candidate *last = &counter->candidates[COUNTER_CANDIDATES - 1];
    for (struct candidate *known = counter->candidates; known <= last; known++)
        if (known->address == offered.address)
            return;
    if (rank(counter, &offered) < rank(counter, last)) {
        drop(last);
        *last = offered;
    }
}

static void sort(struct counter *counter)
{
    struct candidate *candidates = counter->candidates;
    for (size_t i = 1; i < COUNTER_CANDIDATES; i++)
        for (size_t j = i;
             j > 0 && rank(counter, &candidates[j]) < rank(counter, &candidates[j - 1]); j--) {
            struct candidate later = candidates[j - 1];
            candidates[j - 1] = candidates[j];
            candidates[j] = later;
        }
}

void counter_advance(struct counter *counter)
{
    const struct heap_block *block = &counter->quarry->block;
    uint32_t words[COUNTER_WORDS];
    size_t size = block->size < sizeof words ? block->size : sizeof words;
    if (counter->has_given_up ||
        !tracee_read(counter->quarry->subject->tracee, block->start, words, size))
        return;
    for (size_t i = 0; i < COUNTER_CANDIDATES; i++) {
        struct candidate *candidate = &counter->candidates[i];
        if (candidate->address)
            check(counter, candidate, words[index_of(counter, candidate->address)]);
    }
    sort(counter);
    for (size_t i = 0; i < size / sizeof *words; i++)
        if (words[i] > 0 && words[i] <= LARGEST_INITIAL && !counter->is_refuted[i]) {
            offer(counter, (struct candidate){ block->start + i * sizeof *words, words[i],
                                               .initial = words[i],
                                               .is_from_birth = counter->is_being_built });
            sort(counter);
        }
}

void counter_note_return(struct counter *counter, const struct backtrace *caller, bool is_newborn)
{
    /* It ceases to be newborn where an inlined constructor ends, but is still being handed up. */
    if (is_newborn || (!counter->was_stored && caller->tops[0] > counter->first_owner.tops[0]))
        counter->first_owner = *caller;
    for (size_t i = 0; is_newborn && i < COUNTER_CANDIDATES; i++)
        counter->candidates[i].is_from_birth = counter->candidates[i].address != 0;
}

void counter_demand(const struct counter *counter, struct demands *demands)
{
    for (size_t i = 0; i < COUNTER_CANDIDATES && !counter->has_given_up; i++)
        demand_word(demands, WATCH_WRITE, counter->candidates[i].address, i ? NEED_MAY : NEED_MUST);
}

void counter_give_up(struct counter *counter)
{
    counter->has_given_up = true;
}

static struct debug_info *info_of(void *context, const struct module *module)
{
    struct code_files *files = context;
    for (struct code_file *file = files->first; file; file = file->next)
        if (file->module == module)
            return code_file_info(files, file);
    return NULL;
}

static void add_reference(struct subject *subject, struct story *story, const struct change *change,
                          bool is_birth)
{
    struct stack *stack = change->stack;
    size_t i = 0;
    while (i < story->unreleased_count && story->unreleased[i].whole != stack)
        i++;
    if (i == story->unreleased_count) {
        size_t helper_count =
            is_birth ? change->constructor_count : count_helpers(stack, info_of, subject->files);
        struct reference reference = catalog_reference(subject->report, stack, helper_count);
        POOL_APPEND(subject->report->pool, story->unreleased, story->unreleased_count) = reference;
    }
    story->unreleased[i].count++;
}

static const char *describe_rival(struct subject *subject, struct stack *rival)
{
    struct report *report = subject->report;
    const struct place *site =
        catalog_reference(report, rival, count_helpers(rival, info_of, subject->files)).stack->site;
    if (!site || !site->function)
        return any_other;
    return pool_format(report->pool, "the one that was not given back may be that taken in %s%s",
                       site->function,
                       site->file ? pool_format(report->pool, " (%s:%" PRIu32 ")",
                                                basename(site->file), site->line)
                                  : "");
}

void counter_conclude(struct counter *counter, struct story *story)
{
    struct pool *pool = counter->quarry->subject->report->pool;
    struct candidate *count = &counter->candidates[0];
    if (!count->went_up || !count->went_down)
        return;
    story->counter =
        pool_format(pool, "offset %" PRIu64, count->address - counter->quarry->block.start);
    if (counter->has_given_up || count->is_incomplete) {
        story->counter_doubt = counter->has_given_up ? "it changed too often to be followed"
                                                     : "some of its changes were not seen";
        return;
    }
    /* The block is lost, so by now nothing holds it. */
    count->changes[count->count - 1].has_holders = true;
    count->changes[count->count - 1].holder_count = 0;
    bool *is_open = xcalloc(count->count, sizeof *is_open);
    if (!changes_balance(count->changes, count->count, count->initial, is_open) ||
        count->has_guessed)
        story->counter_doubt = any_other;
    for (size_t i = 0; i < count->count; i++)
        if (is_open[i] && count->changes[i].rival)
            story->counter_doubt =
                describe_rival(counter->quarry->subject, count->changes[i].rival);
    if (!count->is_from_birth && !story->type)
        story->counter_doubt = "no constructor was seen to set it, so it may count something else";
    for (size_t i = 0; i < count->count; i++)
        if (is_open[i])
            add_reference(counter->quarry->subject, story, &count->changes[i], i < count->initial);
    free(is_open);
}

void counter_free(struct counter *counter)
{
    for (size_t i = 0; i < COUNTER_CANDIDATES; i++)
        drop(&counter->candidates[i]);
}
