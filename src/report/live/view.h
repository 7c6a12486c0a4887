/* A live heap, ranked and set against an earlier one. Formats are written from this. */
#ifndef BILGE_REPORT_LIVE_VIEW_H
#define BILGE_REPORT_LIVE_VIEW_H

#include "report/findings/digest.h"
#include "report/live/trend.h"
#include "report/model/live_heap.h"

struct live_row {
    size_t number; /* from 1, by retained size */
    const struct live_site *site;
    const struct call_list *calls;
    /* Since the baseline: */
    struct reading *readings; /* as many as the view has samples */
    int64_t gained_bytes, gained_blocks;
    enum trend trend;
};

struct live_view {
    const struct process *process;
    const struct live_heap *heap;
    /* From the baseline to now. That is in `report.since` if it has this process, or else the
     * process's first sample. With only one there is no growth to tell. */
    const struct record_sample **samples;
    size_t sample_count;
    struct live_row *row_of_site;
    struct live_row **by_size, **by_gain;
    size_t row_count;
    size_t heap_row_count; /* by size, these come before the sites of resources */
};

/* NULL if the process was not profiled. Lives in the digest's pool. */
struct live_view *live_view_of(const struct digest *digest, const struct process *process);

/* In the order that was asked for. */
struct live_row **live_view_ranking(const struct digest *digest, const struct live_view *view);

/* Whether `report.since` has something to set this process against. */
bool live_has_baseline(const struct report *report, const struct process *process);

#endif
