#include "collect/journal.h"

#include "os/clock.h"
#include "reclaim/finalizers.h"

#include <string.h>

struct journal journal;

void journal_start(void)
{
    journal.totals = (struct record_collector){ 0 };
    if (journal.note_count > 0)
        memset(journal.notes, 0, sizeof journal.notes);
    journal.note_count = journal.moment_count = journal.moments_skipped = 0;
    journal.moment_spacing = 1;
    journal.live = journal.lost = (struct record_amount){ 0 };
    journal.dead_blocks = 0;
    journal.started_at = os_now();
}

void journal_note(enum record_note_kind kind, const char *text, stack_id stack, stack_id other)
{
    for (struct note *note = journal.notes; note < journal.notes + JOURNAL_NOTES; note++) {
        if (note->count && note->kind == kind && note->text == text && note->stack == stack) {
            note->count++;
            return;
        }
    }
    bool is_advice = kind == RECORD_DROPPED || kind == RECORD_HUNG_FINALIZER;
    if (is_advice && journal.note_count >= JOURNAL_NOTES / 2)
        return;
    size_t at = journal.note_count++;
    if (at >= JOURNAL_NOTES)
        return;
    struct note *note = &journal.notes[at];
    note->kind = kind;
    note->text = text;
    note->stack = stack;
    note->other_stack = other;
    note->count = 1;
}

void journal_note_hung_finalizer(void)
{
    stack_id stack;
    if (finalizers_find_hung(&stack))
        journal_note(RECORD_HUNG_FINALIZER, NULL, stack, JOURNAL_NO_STACK);
}

void journal_add_pause(uint64_t pause_ns)
{
    journal.totals.total_pause_ns += pause_ns;
    if (pause_ns > journal.totals.max_pause_ns)
        journal.totals.max_pause_ns = pause_ns;
}

void journal_add_moment(uint64_t live_bytes, uint64_t lost_bytes, uint64_t pause_ns)
{
    if (++journal.moments_skipped < journal.moment_spacing)
        return;
    journal.moments_skipped = 0;
    if (journal.moment_count == JOURNAL_MOMENTS) {
        journal.moment_count /= 2;
        journal.moment_spacing *= 2;
        for (size_t i = 0; i < journal.moment_count; i++)
            journal.moments[i] = journal.moments[2 * i + 1];
    }
    journal.moments[journal.moment_count++] =
        (struct record_moment){ os_now() - journal.started_at, live_bytes, lost_bytes,
                                journal.totals.reclaimed.bytes, pause_ns };
}
