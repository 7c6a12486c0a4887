/* Each process's live heap and collections, on one clock. */
#include "report/page/parts.h"

#include "report/findings/words.h"
#include "report/formats/values.h"
#include "report/live/phrases.h"
#include "report/live/pools.h"

enum { MAX_PROCESSES = 16, MAX_SITES = 50 };

static json_t *site_value(const struct digest *digest, const struct live_view *view,
                          const struct live_row *row)
{
    const struct live_site *site = row->site;
    json_t *history = json_array();
    for (size_t i = 0; i < view->sample_count; i++)
        json_array_append_new(history, number_value(row->readings[i].amount.bytes));
    bool has_paths = view->heap->about.has_paths && !site->resource;
    const char *origin = words_origin(digest->pool, site->resource, site->stack);
    return json_pack("{so so ss so so* so ss sI so so}", "site", number_value(row->calls->site->id),
                     "stack", page_stack(digest, origin, site->stack), "unit",
                     words_unit(site->resource), "own", amount_value(site->amount), "retained",
                     has_paths ? amount_value(site->retained) : NULL, "pinned",
                     number_value(site->pinned_bytes), "trend", trend_names[row->trend], "gained",
                     (json_int_t)row->gained_blocks, "path", page_path(digest, &site->path, true),
                     "history", history);
}

/* Of the rows from `first` to `end` by size: the largest, and those that gained most. */
static json_t *sites_value(const struct digest *digest, const struct live_view *view, size_t first,
                           size_t end)
{
    bool *has_grown = POOL_NEW(digest->pool, bool, view->row_count + 1);
    for (size_t i = 0, count = 0; i < view->row_count && count < MAX_SITES; i++)
        count += has_grown[view->by_gain[i]->number] = view->by_gain[i]->trend != TREND_STEADY;
    json_t *sites = json_array();
    for (size_t i = first; i < end; i++)
        if (i < first + MAX_SITES || has_grown[view->by_size[i]->number])
            json_array_append_new(sites, site_value(digest, view, view->by_size[i]));
    return sites;
}

/* Beside all that was lost, the part that is resident needs a name of its own. */
static const char *use_phrase(const struct digest *digest, enum record_use use)
{
    bool is_part = digest->summary.mode != RECORD_DRY_RUN && digest->summary.reclaimed.bytes > 0;
    return use == RECORD_USE_LOST && is_part ? "lost blocks not yet reclaimed" : use_phrases[use];
}

static json_t *uses_value(const struct digest *digest, const struct live_view *view)
{
    json_t *uses = json_array();
    for (enum record_use use = 0; use < RECORD_USES; use++) {
        json_t *history = json_array();
        for (size_t i = 0; i < view->sample_count; i++)
            json_array_append_new(history, number_value(view->samples[i]->bytes[use]));
        json_array_append_new(uses, json_pack("{ss ss so}", "key", use_names[use], "name",
                                              use_phrase(digest, use), "history", history));
    }
    return uses;
}

static json_t *why_value(const struct digest *digest, const struct live_heap *heap)
{
    struct pool *pool = digest->pool;
    const struct record_why *why = &heap->about.why;
    if (why->answer == RECORD_NOT_ASKED)
        return NULL;
    json_t *value = json_pack("{ss}", "title", phrase_why(pool, why));
    if (why->answer == RECORD_IS_NO_BLOCK)
        return value;
    json_t *block =
        json_pack("{ss* so ss so so}", "retains",
                  heap->why.count > 1 ? words_amount(pool, why->retained) : NULL, "path",
                  page_path(digest, &heap->why, true), "caption", phrase_referrers(pool, why),
                  "referrers", page_path(digest, &heap->referrers, false), "referrer_count",
                  number_value(why->referrer_count));
    return with(value, json_pack("{so}", "block", block));
}

static json_t *cycles_value(const struct digest *digest, const struct live_heap *heap)
{
    json_t *cycles = heap->about.has_cycles ? json_array() : NULL;
    for (size_t i = 0; cycles && i < heap->cycle_count; i++) {
        json_t *steps = json_array();
        for (const char *const *step = phrase_live_loop(digest, &heap->cycles[i]); *step; step++)
            json_array_append_new(steps, json_string(*step));
        json_array_append_new(cycles, json_pack("{ss so}", "title",
                                                phrase_live_cycle(digest->pool, &heap->cycles[i]),
                                                "steps", steps));
    }
    return cycles;
}

static json_t *heap_value(const struct digest *digest, const struct process *process)
{
    const struct live_view *view = live_view_of(digest, process);
    if (!view)
        return NULL;
    json_t *times = json_array(), *resident = json_array();
    for (size_t i = 0; i < view->sample_count; i++) {
        /* A baseline from another run is from before the start. */
        int64_t since_start = (int64_t)(view->samples[i]->taken_ns - process->about.started_ns);
        json_array_append_new(times, json_real((double)since_start / 1e6));
        json_array_append_new(resident, number_value(view->samples[i]->resident_bytes));
    }
    return json_pack(
        "{so so so so so so ss* so so* so* ss*}", "times", times, "resident", resident, "uses",
        uses_value(digest, view), "sites", sites_value(digest, view, 0, view->heap_row_count),
        "resources", sites_value(digest, view, view->heap_row_count, view->row_count),
        "behind_descriptors", number_value(live_heap_now(view->heap)->descriptor_bytes), "advice",
        live_pool_advice(digest->pool, view), "site_count", number_value(view->heap_row_count),
        "why", why_value(digest, view->heap), "cycles", cycles_value(digest, view->heap), "caveat",
        view->heap->about.has_paths ? NULL : without_paths_phrase);
}

json_t *page_memory(const struct digest *digest)
{
    json_t *array = json_array();
    size_t count = 0;
    for (size_t i = 0; i < digest->report->process_count; i++) {
        const struct process *process = digest->report->processes[i];
        if ((process->live || process->moment_count > 1) && count++ < MAX_PROCESSES)
            json_array_append_new(array, json_pack("{so so* so}", "process", number_value(i),
                                                   "heap", heap_value(digest, process), "moments",
                                                   timeline_value(process)));
    }
    return json_pack("{so so}", "memory", array, "memory_left_out",
                     number_value(count - json_array_size(array)));
}
