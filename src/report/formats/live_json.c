/* docs/report.schema.json describes what live_value writes. */
#include "report/formats/live.h"

#include "report/findings/words.h"
#include "report/formats/values.h"
#include "report/live/phrases.h"
#include "report/live/pools.h"

#include <inttypes.h>

struct live_writer {
    const struct digest *digest;
    const struct stack_writer *stacks;
    const struct live_view *view;
};

static json_t *address_value(uint64_t address)
{
    return address ? json_sprintf("0x%" PRIx64, address) : NULL;
}

static json_t *link_value(const struct live_writer *writer, const struct link *link, bool is_target)
{
    static const char *const holders[RECORD_HOLDERS] = {
        "block",     "lost-block",   "gap",      "global",        "stack", "thread-local",
        "registers", "signal-stack", "mapping",  "shared-memory", "epoll", "channel",
        "timer",     "queue",        "declared", "nothing",
    };
    struct pool *pool = writer->digest->pool;
    const struct record_link *about = &link->about;
    bool has_thread = about->holder >= RECORD_IN_STACK && about->holder <= RECORD_IN_SIGNAL_STACK;
    bool has_descriptor = about->holder == RECORD_IN_EPOLL || about->holder == RECORD_IN_CHANNEL;
    bool has_offset = link->module || (link->stack && !is_target);
    return json_pack(
        "{ss ss so so* so* so* so* so* so* so* so* so*}", "holder", holders[about->holder], "text",
        phrase_link(writer->digest, link, is_target), "times", number_value(about->times), "name",
        text_value(pool, link->name), "file", text_value(pool, link->file), "module",
        text_value(pool, link->module ? link->module->path : NULL), "site",
        link->stack ? writer->stacks->site(pool, link->stack) : NULL, "address",
        address_value(about->address), "block_size", link->stack ? number_value(about->size) : NULL,
        "offset", has_offset ? number_value(about->offset) : NULL, "thread",
        has_thread ? number_value(about->id) : NULL, "descriptor",
        has_descriptor ? number_value(about->id) : NULL);
}

static json_t *path_value(const struct live_writer *writer, const struct path *path,
                          bool has_target)
{
    json_t *array = json_array();
    for (size_t i = 0; i < path->count; i++)
        json_array_append_new(
            array, link_value(writer, &path->links[i], has_target && i + 1 == path->count));
    return array;
}

json_t *held_by_value(const struct digest *digest, const struct path *path,
                      const struct stack_writer *writer)
{
    return path ? path_value(&(struct live_writer){ digest, writer, NULL }, path, true) : NULL;
}

json_t *generations_value(const uint64_t generations[RECORD_GENERATIONS])
{
    json_t *array = json_array();
    for (size_t age = 0; age < RECORD_GENERATIONS; age++)
        json_array_append_new(array, number_value(generations[age]));
    return array;
}

static json_t *row_value(const struct live_writer *writer, const struct live_row *row)
{
    const struct live_site *site = row->site;
    bool has_paths = writer->view->heap->about.has_paths;
    json_t *growth =
        writer->view->sample_count < 2
            ? NULL
            : json_pack("{sI sI ss}", "blocks", (json_int_t)row->gained_blocks, "bytes",
                        (json_int_t)row->gained_bytes, "trend", trend_names[row->trend]);
    if (site->resource)
        return json_pack("{ss so so so so* so}", "kind", kind_names[site->resource], "site",
                         writer->stacks->site(writer->digest->pool, site->stack), "count",
                         number_value(site->amount.blocks), "bytes",
                         number_value(site->amount.bytes), "growth", growth, "stack",
                         writer->stacks->stack(writer->stacks->context, site->stack));
    return json_pack("{so so so so so so* so so* so}", "number", number_value(row->number), "site",
                     writer->stacks->site(writer->digest->pool, site->stack), "blocks",
                     number_value(site->amount.blocks), "bytes", number_value(site->amount.bytes),
                     "pinned_bytes", number_value(site->pinned_bytes), "retained",
                     has_paths ? amount_value(site->retained) : NULL, "generations",
                     generations_value(site->generations), "growth", growth, "path",
                     path_value(writer, &site->path, true));
}

/* In the order of their sites. */
static json_t *blocks_value(const struct live_writer *writer, struct live_row *const *ranking)
{
    const struct live_view *view = writer->view;
    json_t **of_row = POOL_NEW(writer->digest->pool, json_t *, view->row_count + 1);
    for (size_t number = 0; number <= view->row_count; number++)
        of_row[number] = json_array();
    for (size_t i = 0; i < view->heap->blocks_count; i++) {
        const struct live_blocks *blocks = &view->heap->blocks[i];
        size_t number = view->row_of_site[blocks->about.site].number;
        json_array_append_new(
            of_row[number],
            json_pack("{ss so so so so ss so}", "kind", kind_names[RECORD_REACHABLE], "blocks",
                      number_value(blocks->about.amount.blocks), "bytes",
                      number_value(blocks->about.amount.bytes), "generations",
                      generations_value(blocks->about.generations), "site", number_value(number),
                      "allocator", allocator_name(blocks->stack->allocator), "stack",
                      writer->stacks->stack(writer->stacks->context, blocks->stack)));
    }
    for (size_t i = 0; i < view->row_count; i++) {
        json_array_extend(of_row[0], of_row[ranking[i]->number]);
        json_decref(of_row[ranking[i]->number]);
    }
    return of_row[0];
}

static json_t *sample_value(const struct record_sample *sample)
{
    json_t *value = json_pack("{so so so}", "time_ms", number_value(sample->taken_ns / 1000000),
                              "pause_ms", milliseconds_value(sample->pause_ns), "resident",
                              number_value(sample->resident_bytes));
    for (enum record_use use = 0; use < RECORD_USES; use++)
        json_object_set_new(value, use_names[use], number_value(sample->bytes[use]));
    json_object_set_new(value, "behind_descriptors", number_value(sample->descriptor_bytes));
    return value;
}

static json_t *samples_value(const struct live_view *view, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, sample_value(view->samples[i]));
    return array;
}

static json_t *why_value(const struct live_writer *writer)
{
    static const char *const answers[RECORD_ANSWERS] = { NULL, "no-block", "reachable", "possible",
                                                         "lost" };
    const struct live_heap *heap = writer->view->heap;
    const struct record_why *why = &heap->about.why;
    if (why->answer == RECORD_NOT_ASKED)
        return NULL;
    return json_pack("{so? ss so* so so so}", "address", address_value(why->address), "answer",
                     answers[why->answer], "retained",
                     heap->why.count > 1 ? amount_value(why->retained) : NULL, "path",
                     path_value(writer, &heap->why, true), "referrer_count",
                     number_value(why->referrer_count), "referrers",
                     path_value(writer, &heap->referrers, false));
}

static json_t *cycles_value(const struct live_writer *writer)
{
    const struct live_heap *heap = writer->view->heap;
    json_t *array = heap->about.has_cycles ? json_array() : NULL;
    for (size_t i = 0; array && i < heap->cycle_count; i++) {
        const struct record_live_cycle *about = &heap->cycles[i].about;
        json_t *cycle = json_pack(
            "{ss so so so so so}", "shape", shape_names[about->shape], "count",
            number_value(about->count), "smallest", number_value(about->smallest), "largest",
            number_value(about->largest), "loop_length", number_value(about->loop_length), "loop",
            path_value(writer, &heap->cycles[i].loop, false));
        json_array_append_new(array, with(cycle, amount_value(about->amount)));
    }
    return array;
}

json_t *live_value(const struct digest *digest, const struct process *process,
                   const struct stack_writer *stacks)
{
    const struct live_view *view = live_view_of(digest, process);
    if (!view)
        return json_object();
    struct live_writer writer = { digest, stacks, view };
    struct live_row *const *ranking = live_view_ranking(digest, view);
    json_t *sites = json_array(), *resources = json_array();
    for (size_t i = 0; i < view->row_count; i++)
        json_array_append_new(ranking[i]->site->resource ? resources : sites,
                              row_value(&writer, ranking[i]));
    return json_pack("{so so so so ss* so so* so*}", "memory",
                     sample_value(live_heap_now(view->heap)), "earlier_memory",
                     samples_value(view, view->sample_count - 1), "sites", sites, "resource_sites",
                     resources, "pool_advice", live_pool_advice(digest->pool, view), "live",
                     blocks_value(&writer, ranking), "why", why_value(&writer), "reachable_cycles",
                     cycles_value(&writer));
}
