#include "report/load/catalog.h"
#include "report/load/load.h"
#include "report/support/progress.h"
#include "report/symbols/symbols.h"

#include <stdlib.h>

struct reader {
    struct report *report;
    const struct process *process;
    const struct record *record;
    struct table *named; /* one link of each kind, since many paths share their start */
};

static struct stack *symbolized(const struct reader *reader, uint32_t index)
{
    report_symbolize(reader->report, reader->process->stacks[index]);
    return reader->process->stacks[index];
}

static const char *saved_string(const struct reader *reader, uint32_t offset)
{
    const char *text = record_string(reader->record, offset);
    return *text ? pool_string(reader->report->pool, text) : NULL;
}

static void name_link(const struct reader *reader, struct link *link)
{
    struct symbolizer *symbolizer = reader->report->catalog->symbolizer;
    const struct record_link *about = &link->about;
    uint64_t key[] = { about->holder, about->id, about->offset, about->size };
    void **slot = table_slot(reader->named, key, sizeof key);
    const struct link *like = *slot;
    *slot = link;
    if (like) {
        link->name = like->name;
        link->file = like->file;
    } else if (link->module) {
        link->name = symbolize_global(symbolizer, link->module, about->offset, &link->file);
    } else if (link->stack) {
        link->name = symbolize_field(
            symbolizer, &(struct edge){ link->stack, about->offset, about->size, NULL });
    }
}

static struct path load_path(const struct reader *reader, struct record_path raw, bool has_target)
{
    struct path path = { POOL_NEW(reader->report->pool, struct link, raw.count), raw.count };
    for (size_t i = 0; i < raw.count; i++) {
        struct link *link = &path.links[i];
        link->about = RECORD_ITEM(reader->record, RECORD_LINKS, record_link, raw.first + i);
        if (link->about.holder <= RECORD_IN_LOST_BLOCK)
            link->stack = symbolized(reader, link->about.id);
        if (link->about.holder == RECORD_IN_GLOBAL)
            link->module = reader->process->modules[link->about.id];
        link->name = saved_string(reader, link->about.name);
        link->file = saved_string(reader, link->about.file);
        if (record_count(reader->record, SAVED_PROCESS) == 0 && !(has_target && i + 1 == raw.count))
            name_link(reader, link);
    }
    return path;
}

const struct path *path_load(struct report *report, const struct process *process,
                             const struct record *record, struct record_path raw)
{
    if (raw.count == 0)
        return NULL;
    struct reader reader = { report, process, record, table_new(report->pool) };
    struct path path = load_path(&reader, raw, true);
    return pool_copy(report->pool, &path, sizeof path);
}

static void load_sites(const struct reader *reader, struct live_heap *heap)
{
    const struct record *record = reader->record;
    struct pool *pool = reader->report->pool;
    heap->site_count = record_count(record, RECORD_LIVE_SITES);
    heap->sites = POOL_NEW(pool, struct live_site, heap->site_count);
    for (size_t i = 0; i < heap->site_count; i++) {
        progress_show("finding symbols", i, heap->site_count);
        struct record_live_site raw = RECORD_ITEM(record, RECORD_LIVE_SITES, record_live_site, i);
        struct live_site *site = &heap->sites[i];
        *site = (struct live_site){
            .stack = symbolized(reader, raw.stack),
            .amount = raw.amount,
            .resource = raw.resource,
            .pinned_bytes = raw.pinned_bytes,
            .retained = raw.retained,
            .path = load_path(reader, raw.path, true),
            .history = POOL_NEW(pool, struct record_amount, heap->sample_count),
        };
        for (size_t s = 0; s < heap->sample_count; s++)
            site->history[s] =
                RECORD_ITEM(record, RECORD_SITE_HISTORY, record_amount, i * heap->sample_count + s);
    }
    for (size_t i = 0; i < record_count(record, RECORD_LIVE); i++) {
        struct record_live raw = RECORD_ITEM(record, RECORD_LIVE, record_live, i);
        struct live_blocks blocks = { raw, symbolized(reader, raw.stack) };
        POOL_APPEND(pool, heap->blocks, heap->blocks_count) = blocks;
        for (size_t age = 0; age < RECORD_GENERATIONS; age++)
            heap->sites[raw.site].generations[age] += raw.generations[age];
    }
    progress_end();
}

static int compare_cycles(const void *left, const void *right)
{
    return amount_compare(((const struct live_cycle *)left)->about.amount,
                          ((const struct live_cycle *)right)->about.amount);
}

struct live_heap *live_heap_load(struct report *report, const struct process *process,
                                 const struct record *record)
{
    if (record_count(record, RECORD_LIVE_PROFILE) == 0)
        return NULL;
    struct pool *pool = report->pool;
    struct reader reader = { report, process, record, table_new(pool) };
    struct live_heap *heap = POOL_NEW(pool, struct live_heap, 1);
    heap->about = RECORD_ITEM(record, RECORD_LIVE_PROFILE, record_live_profile, 0);
    heap->why = load_path(&reader, heap->about.why.path, true);
    heap->referrers = load_path(&reader, heap->about.why.referrers, false);
    for (size_t i = 0; i < record_count(record, RECORD_SAMPLES); i++)
        POOL_APPEND(pool, heap->samples, heap->sample_count) =
            RECORD_ITEM(record, RECORD_SAMPLES, record_sample, i);
    load_sites(&reader, heap);
    for (size_t i = 0; i < record_count(record, RECORD_LIVE_CYCLES); i++) {
        struct record_live_cycle raw =
            RECORD_ITEM(record, RECORD_LIVE_CYCLES, record_live_cycle, i);
        struct live_cycle cycle = { raw, load_path(&reader, raw.loop, false) };
        POOL_APPEND(pool, heap->cycles, heap->cycle_count) = cycle;
    }
    if (heap->cycle_count > 1)
        qsort(heap->cycles, heap->cycle_count, sizeof *heap->cycles, compare_cycles);
    return heap;
}
