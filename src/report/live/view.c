#include "report/live/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_same_process(const struct process *a, const struct process *b)
{
    return a->about.started_ns == b->about.started_ns && a->about.forked == b->about.forked;
}

static const struct module *program_of(const struct process *process)
{
    static const struct module none = { .path = "", .name = "", .build_id = "" };
    return process->module_count ? process->modules[0] : &none;
}

/* The process itself; or, for the first, another run of its program. */
static const struct process *baseline_of(const struct report *report, const struct process *process)
{
    const struct report *since = report->since;
    const struct process *other_run = NULL;
    for (size_t i = 0; since && i < since->process_count; i++) {
        const struct process *earlier = since->processes[i];
        if (earlier->live && is_same_process(earlier, process))
            return earlier;
        if (earlier->live && !other_run && process == report->processes[0] &&
            strcmp(program_of(earlier)->name, program_of(process)->name) == 0)
            other_run = earlier;
    }
    return other_run;
}

bool live_has_baseline(const struct report *report, const struct process *process)
{
    return baseline_of(report, process);
}

/* What the process itself tells sites by, in terms that last from one record to another. Across
 * builds only names last. */
static struct record_amount *amount_for(struct pool *pool, struct table *amounts,
                                        const struct stack *stack, bool same_build)
{
    const struct frame *seen[RECORD_SITE_FRAMES];
    const char *key = allocator_name(stack->allocator);
    for (size_t f = 0, count = 0; f < stack->frame_count && count < RECORD_SITE_FRAMES; f++) {
        const struct frame *frame = seen[count] = stack->frames[f];
        size_t first = 0;
        while (seen[first] != frame)
            first++;
        if (first < count)
            continue;
        count++;
        const char *function = same_build ? NULL : frame->places[0].function;
        key = function ? pool_format(pool, "%s %s", key, function)
                       : pool_format(pool, "%s %s+%" PRIx64, key,
                                     frame->module ? frame->module->name : "", frame->offset);
    }
    void **slot = table_slot(amounts, key, strlen(key));
    if (!*slot)
        *slot = POOL_NEW(pool, struct record_amount, 1);
    return *slot;
}

static uint64_t take(uint64_t *left, uint64_t most)
{
    uint64_t taken = *left < most ? *left : most;
    *left -= taken;
    return taken;
}

/* Sites that share a key each take what they have now, and the first takes the rest. */
static void read_baseline(struct pool *pool, struct live_view *view, const struct process *earlier)
{
    bool same_build = !strcmp(program_of(earlier)->build_id, program_of(view->process)->build_id);
    struct table *amounts = table_new(pool);
    for (size_t i = 0; i < earlier->live->site_count; i++)
        amount_add(amount_for(pool, amounts, earlier->live->sites[i].stack, same_build),
                   earlier->live->sites[i].amount);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < view->heap->site_count; i++) {
            const struct live_site *site = &view->heap->sites[i];
            struct record_amount *left = amount_for(pool, amounts, site->stack, same_build);
            struct record_amount most = pass == 0 ? site->amount : *left;
            amount_add(&view->row_of_site[i].readings[0].amount,
                       (struct record_amount){ take(&left->blocks, most.blocks),
                                               take(&left->bytes, most.bytes) });
        }
    }
}

static int compare_sizes(const void *left, const void *right)
{
    const struct live_site *a = (*(struct live_row *const *)left)->site;
    const struct live_site *b = (*(struct live_row *const *)right)->site;
    int order = COMPARE(a->resource != 0, b->resource != 0);
    if (!order)
        order = amount_compare(a->retained, b->retained);
    if (!order)
        order = amount_compare(a->amount, b->amount);
    return order ? order : stack_compare(a->stack, b->stack);
}

/* A descriptor may have no memory behind it, and still be what runs out. */
static int64_t weight_of_each(const struct live_row *row)
{
    enum { KERNEL_BYTES = 256 };
    return row->site->resource ? KERNEL_BYTES : 0;
}

static enum trend trend_of_row(const struct live_row *row, size_t count)
{
    struct reading weighted[RECORD_MAX_SAMPLES + 1];
    for (size_t i = 0; i < count; i++) {
        weighted[i] = row->readings[i];
        weighted[i].amount.bytes += (uint64_t)weight_of_each(row) * weighted[i].amount.blocks;
    }
    return trend_of(weighted, count, row->site->generations[0]);
}

static int compare_gains(const void *left, const void *right)
{
    const struct live_row *a = *(struct live_row *const *)left,
                          *b = *(struct live_row *const *)right;
    int order = COMPARE(b->gained_bytes + weight_of_each(b) * b->gained_blocks,
                        a->gained_bytes + weight_of_each(a) * a->gained_blocks);
    return order ? order : COMPARE(a->number, b->number);
}

static void rank_rows(struct pool *pool, struct live_view *view)
{
    view->by_size = POOL_NEW(pool, struct live_row *, view->heap->site_count);
    for (size_t i = 0; i < view->heap->site_count; i++) {
        struct live_row *row = &view->row_of_site[i];
        struct record_amount now = row->site->amount, before = row->readings[0].amount;
        if (view->sample_count > 1) {
            row->gained_bytes = (int64_t)(now.bytes - before.bytes);
            row->gained_blocks = (int64_t)(now.blocks - before.blocks);
            row->trend = trend_of_row(row, view->sample_count);
        }
        /* A forked child has sites that are all its parent's. */
        if (now.blocks > 0 || row->site->retained.blocks > 0)
            view->by_size[view->row_count++] = row;
    }
    qsort(view->by_size, view->row_count, sizeof(struct live_row *), compare_sizes);
    for (size_t i = 0; i < view->row_count; i++) {
        view->by_size[i]->number = i + 1;
        view->heap_row_count += !view->by_size[i]->site->resource;
    }
    view->by_gain = pool_copy(pool, view->by_size, view->row_count * sizeof(struct live_row *));
    qsort(view->by_gain, view->row_count, sizeof(struct live_row *), compare_gains);
}

struct live_view *live_view_of(const struct digest *digest, const struct process *process)
{
    const struct live_heap *heap = process->live;
    if (!heap)
        return NULL;
    struct pool *pool = digest->pool;
    const struct process *earlier = baseline_of(digest->report, process);
    struct live_view *view = POOL_NEW(pool, struct live_view, 1);
    *view = (struct live_view){ .process = process,
                                .heap = heap,
                                .row_of_site = POOL_NEW(pool, struct live_row, heap->site_count) };
    size_t first = 0;
    if (earlier) {
        const struct record_sample *baseline = live_heap_now(earlier->live);
        POOL_APPEND(pool, view->samples, view->sample_count) = baseline;
        while (first + 1 < heap->sample_count &&
               (!is_same_process(earlier, process) ||
                heap->samples[first].taken_ns <= baseline->taken_ns))
            first++;
    }
    for (size_t s = first; s < heap->sample_count; s++)
        POOL_APPEND(pool, view->samples, view->sample_count) = &heap->samples[s];

    size_t own_from = earlier != NULL;
    for (size_t i = 0; i < heap->site_count; i++) {
        struct live_row *row = &view->row_of_site[i];
        row->site = &heap->sites[i];
        row->calls = call_list_of(digest->labeller, row->site->stack);
        row->readings = POOL_NEW(pool, struct reading, view->sample_count);
        for (size_t s = 0; s < view->sample_count; s++)
            row->readings[s].taken_ns = view->samples[s]->taken_ns;
        for (size_t s = own_from; s < view->sample_count; s++)
            row->readings[s].amount = row->site->history[first + s - own_from];
    }
    if (earlier)
        read_baseline(pool, view, earlier);
    rank_rows(pool, view);
    return view;
}

struct live_row **live_view_ranking(const struct digest *digest, const struct live_view *view)
{
    return digest->report->since ? view->by_gain : view->by_size;
}
