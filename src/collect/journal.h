/* What the collector has done and noticed, for the reports.
 * Context: notes, anywhere; the rest, the holder of the collector lock. */
#ifndef BILGE_COLLECT_JOURNAL_H
#define BILGE_COLLECT_JOURNAL_H

#include "backtrace/depot.h"

enum { JOURNAL_NOTES = 32, JOURNAL_MOMENTS = 512 };

#define JOURNAL_NO_STACK UINT32_MAX

struct note {
    enum record_note_kind kind;
    const char *text; /* static, or NULL */
    stack_id stack, other_stack;
    _Atomic uint64_t count; /* zero until the rest is written */
};

struct journal {
    struct record_collector totals;
    struct note notes[JOURNAL_NOTES];
    _Atomic size_t note_count;
    struct record_moment moments[JOURNAL_MOMENTS];
    size_t moment_count, moments_skipped, moment_spacing;
    uint64_t started_at;
    struct record_amount live, lost; /* after the last collection */
    uint64_t dead_blocks;            /* freed or reclaimed by then */
};

extern struct journal journal;

/* Empties it. */
void journal_start(void);

/* A repeat is counted. Half of the room is kept for notes that bear on a verdict, and if those
 * overflow it, the process counts as not checked. */
void journal_note(enum record_note_kind kind, const char *text, stack_id stack, stack_id other);

static inline void journal_remark(enum record_note_kind kind, const char *text)
{
    journal_note(kind, text, JOURNAL_NO_STACK, JOURNAL_NO_STACK);
}

void journal_note_hung_finalizer(void);

void journal_add_pause(uint64_t pause_ns);
void journal_add_moment(uint64_t live_bytes, uint64_t lost_bytes, uint64_t pause_ns);

#endif
