/* docs/report.schema.json describes what this writes. */
#include "report/findings/story_words.h"
#include "report/findings/words.h"
#include "report/formats/formats.h"
#include "report/formats/live.h"
#include "report/formats/values.h"
#include "report/symbols/sources.h"

#include <string.h>

struct writer {
    const struct digest *digest;
    struct pool *pool;
    struct table *frames; /* each frame's places are built once, and shared */
    json_t *shared;       /* owns those */
};

static json_t *place_value(struct pool *pool, const struct frame *frame, const struct place *place)
{
    bool is_inlined = place != &frame->places[frame->place_count - 1];
    bool is_mangled = place->function && strcmp(place->symbol, place->function) != 0;
    return json_pack(
        "{so? so? so? so? so so* so*}", "function", text_value(pool, place->function), "file",
        text_value(pool, place->file), "line", place->line ? json_integer(place->line) : NULL,
        "module", text_value(pool, frame->module ? frame->module->path : NULL), "offset",
        number_value(frame->offset), "symbol", is_mangled ? text_value(pool, place->symbol) : NULL,
        "inlined", is_inlined ? json_true() : NULL);
}

static json_t *stack_value(void *context, const struct stack *stack)
{
    struct writer *writer = context;
    if (!stack)
        return NULL;
    json_t *array = json_array();
    for (size_t f = 0; f < stack->frame_count; f++) {
        const struct frame *frame = stack->frames[f];
        void **places = table_slot_of(writer->frames, frame);
        if (!*places) {
            *places = json_array();
            json_array_append_new(writer->shared, *places);
            for (size_t p = 0; p < frame->place_count; p++)
                json_array_append_new(*places, place_value(writer->pool, frame, &frame->places[p]));
        }
        json_array_extend(array, *places);
    }
    return array;
}

static json_t *site_value(struct pool *pool, const struct stack *stack)
{
    if (!stack->site)
        return json_null();
    json_t *site = place_value(pool, stack->site_frame, stack->site);
    if (stack->site->source)
        json_object_set_new(site, "source",
                            text_value(pool, source_quotation(pool, stack->site->source)));
    return site;
}

static json_t *judgement_value(struct pool *pool, const struct judgement *judgement)
{
    return json_pack("{ss sb so* so*}", "standing", standing_names[judgement->standing], "fails",
                     judgement->standing == STANDING_FAILS, "reason",
                     text_value(pool, judgement->reason), "rule",
                     text_value(pool, judgement->rule));
}

static json_t *cycles_value(struct pool *pool, const struct cycle *cycles)
{
    if (cycles->count == 0)
        return NULL;
    json_t *loop = json_array();
    for (size_t i = 0; i < cycles->edge_count; i++) {
        const struct edge *edge = &cycles->edges[i];
        json_array_append_new(
            loop, json_pack("{so so so so?}", "site", site_value(pool, edge->stack), "block_size",
                            number_value(edge->block_size), "offset", number_value(edge->offset),
                            "field", text_value(pool, edge->field)));
    }
    return json_pack("{ss so so so so so}", "shape", shape_names[cycles->shape], "count",
                     number_value(cycles->count), "smallest", number_value(cycles->smallest),
                     "largest", number_value(cycles->largest), "loop_length",
                     number_value(cycles->loop_length), "loop", loop);
}

static json_t *branch_value(struct pool *pool, const struct branch *branch)
{
    json_t *owned = json_array();
    for (size_t i = 0; i < branch->branch_count; i++)
        json_array_append_new(owned, branch_value(pool, branch->branches[i]));
    return json_pack("{ss so so so so* so}", "kind", kind_names[branch->kind], "site",
                     site_value(pool, branch->calls->stack), "own", amount_value(branch->own),
                     "retained", amount_value(branch->retained), "cycle",
                     cycles_value(pool, &branch->cycles), "owns", owned);
}

static json_t *event_value(struct writer *writer, const struct event *event)
{
    return json_pack("{ss so? so so}", "how", event_names[event->kind], "holder",
                     text_value(writer->pool, event->holder), "site",
                     site_value(writer->pool, event->stack), "stack",
                     stack_value(writer, event->stack));
}

static json_t *story_value(struct writer *writer, const struct finding *finding)
{
    struct pool *pool = writer->pool;
    const struct story *story = finding->story;
    json_t *loss = NULL, *earlier = json_array(),
           *unreleased = story->counter ? json_array() : NULL;
    if (finding->loss_calls)
        loss =
            with(event_value(writer, &story->loss),
                 json_pack("{ss so* sb}", "text", words_loss(writer->digest, finding), "unsure",
                           text_value(pool, story->doubt), "optimised", story->loss.is_optimised));
    for (size_t i = 0; i < story->earlier_count; i++)
        json_array_append_new(earlier, event_value(writer, &story->earlier[i]));
    for (size_t i = 0; unreleased && i < story->unreleased_count; i++)
        json_array_append_new(
            unreleased, json_pack("{so ss* so}", "count", number_value(story->unreleased[i].count),
                                  "through", words_helper(writer->digest, &story->unreleased[i]),
                                  "stack", stack_value(writer, story->unreleased[i].stack)));
    return json_pack("{so* so* so* so* so* so}", "lost_at", loss, "untraced",
                     loss ? NULL : text_value(pool, story->doubt), "unreleased", unreleased,
                     "unreleased_unsure", text_value(pool, story->counter_doubt), "type",
                     text_value(pool, story->type), "history", earlier);
}

static json_t *descriptor_value(struct pool *pool, const struct descriptor *open)
{
    return json_pack("{so so? sb so}", "number", number_value(open->number), "target",
                     text_value(pool, open->target), "inherited", open->is_inherited,
                     "memory_bytes", number_value(open->memory_bytes));
}

static json_t *finding_value(struct writer *writer, const struct finding *finding)
{
    struct pool *pool = writer->pool;
    bool has_earlier = finding->change > CHANGE_NEW && finding->change < CHANGE_FIXED;
    json_t *value = json_pack(
        "{so ss ss so ss* so*}", "number", number_value(finding->number), "title",
        words_finding(pool, finding), "fingerprint", finding->identity, "processes",
        number_value(finding->affected.process_count), "change", change_names[finding->change],
        "earlier", has_earlier ? amount_value(finding->earlier) : NULL);
    if (finding->story)
        with(value, story_value(writer, finding));
    for (size_t i = 0; i < finding->examples.count; i++) {
        if (i == 0)
            json_object_set_new(value, "examples", json_array());
        json_array_append_new(json_object_get(value, "examples"),
                              descriptor_value(pool, finding->examples.items[i]));
    }
    if (finding->users_calls)
        json_object_set_new(value, "users_site", site_value(pool, finding->users_calls->stack));
    return with(with(value, judgement_value(pool, &finding->group->judgement)),
                branch_value(pool, &finding->root));
}

static json_t *findings_value(struct writer *writer, const struct digest *digest, bool only_fixed)
{
    json_t *array = json_array();
    for (size_t i = 0; i < digest->finding_count; i++)
        if (!only_fixed || digest->findings[i]->change == CHANGE_FIXED)
            json_array_append_new(array, finding_value(writer, digest->findings[i]));
    return array;
}

static json_t *group_value(struct writer *writer, const struct group *group,
                           const struct finding *finding)
{
    const char *contents =
        group->contents ? hexadecimal(writer->pool, group->contents, group->contents_size) : NULL;
    return json_pack("{ss so so so ss so* so ss* so}", "kind", kind_names[group->kind], "blocks",
                     number_value(group->amount.blocks), "bytes", number_value(group->amount.bytes),
                     "finding", number_value(finding->number), "allocator",
                     allocator_name(group->stack->allocator), "reclaimed",
                     group->reclaimed.blocks ? amount_value(group->reclaimed) : NULL, "generations",
                     generations_value(group->generations), "contents", contents, "stack",
                     stack_value(writer, group->stack));
}

static json_t *groups_value(struct writer *writer, const struct process *process,
                            enum category category, bool of_resources)
{
    json_t *array = json_array();
    for (size_t f = 0; f < process->finding_count; f++) {
        const struct group *root = process->findings[f];
        const struct finding *finding = digest_finding_of(writer->digest, root);
        for (size_t i = 0; i <= root->descendant_count; i++)
            if (!root[i].suppressed_by && category_of(root[i].kind) == category &&
                record_kind_is_resource(root[i].kind) == of_resources)
                json_array_append_new(array, group_value(writer, &root[i], finding));
    }
    return array;
}

static json_t *notes_value(struct writer *writer, const struct process *process)
{
    json_t *array = json_array();
    for (size_t i = 0; i < process->note_count; i++) {
        const struct note *note = &process->notes[i];
        json_t *value =
            json_pack("{ss so so* so* so* so*}", "kind", note_names[note->kind], "count",
                      number_value(note->count), "text", text_value(writer->pool, note->text),
                      "stack", stack_value(writer, note->stack), "allocation_stack",
                      stack_value(writer, note->other_stack), "path",
                      held_by_value(writer->digest, note->path,
                                    &(struct stack_writer){ stack_value, site_value, writer }));
        json_array_append_new(array, with(value, judgement_value(writer->pool, &note->judgement)));
    }
    return array;
}

static json_t *summary_value(const struct summary *summary)
{
    static const char *const modes[] = { "check", "dry-run", "reclaim" };
    json_t *collector = json_pack("{ss so so so so so}", "mode", modes[summary->mode],
                                  "collections", number_value(summary->collections),
                                  "reclaimed_bytes", number_value(summary->reclaimed.bytes),
                                  "reclaimed_blocks", number_value(summary->reclaimed.blocks),
                                  "max_pause_ms", milliseconds_value(summary->max_pause_ns),
                                  "total_pause_ms", milliseconds_value(summary->total_pause_ns));
    json_t *triggers = json_object();
    for (size_t i = 0; i < RECORD_TRIGGERS; i++)
        json_object_set_new(triggers, trigger_names[i], number_value(summary->by_trigger[i]));
    json_object_set_new(collector, "triggers", triggers);
    json_object_set_new(collector, "spilled_bytes", number_value(summary->spilled_bytes));
    json_object_set_new(collector, "dropped_bytes", number_value(summary->dropped_bytes));
    json_object_set_new(collector, "freed_bytes", number_value(summary->freed_bytes));
    json_object_set_new(collector, "cold_bytes", number_value(summary->cold_bytes));
    json_object_set_new(collector, "disk_bytes", number_value(summary->disk_bytes));
    json_object_set_new(collector, "streams_closed", number_value(summary->streams_closed));
    return json_pack("{so so so so so so so}", "lost", amount_value(summary->lost), "probably_lost",
                     amount_value(summary->probably_lost), "cycles",
                     number_value(summary->cycle_count), "possible",
                     amount_value(summary->by_kind[RECORD_POSSIBLE]), "suppressed",
                     amount_value(summary->suppressed), "blocks_checked",
                     number_value(summary->blocks_checked), "collector", collector);
}

static json_t *check_value(struct writer *writer, const struct process *process)
{
    struct summary summary = { 0 };
    summary_add(&summary, process);
    json_t *value = summary_value(&summary);
    json_t *collector = json_object_get(value, "collector");
    json_object_set_new(collector, "dropped", number_value(process->collector.dropped));
    json_object_set_new(collector, "timeline", timeline_value(process));
    json_t *descriptors = json_array();
    for (size_t i = 0; i < process->descriptor_count; i++)
        json_array_append_new(descriptors,
                              descriptor_value(writer->pool, &process->descriptors[i]));
    with(value,
         json_pack("{so so}", "resources", groups_value(writer, process, CATEGORY_UNCLOSED, true),
                   "descriptors", descriptors));
    bool show_possible =
        writer->digest->report->settings.show_possible || process->has_unknown_roots;
    return with(
        value,
        json_pack("{so so so so so*}", "reachable", amount_value(process->totals.reachable),
                  "peak_bytes", number_value(process->totals.peak_bytes), "leaks",
                  groups_value(writer, process, CATEGORY_LOST, false), "unclosed",
                  groups_value(writer, process, CATEGORY_UNCLOSED, false), "possible_leaks",
                  show_possible ? groups_value(writer, process, CATEGORY_POSSIBLE, false) : NULL));
}

static json_t *process_value(struct writer *writer, const struct process *process)
{
    static const char *const endings[RECORD_ENDINGS] = { "running",   "returned", "exited",
                                                         "signalled", "unknown",  "replaced" };
    struct pool *pool = writer->pool;
    const struct record_process *about = &process->about;
    json_t *value = json_pack("{so so so sb ss so}", "pid", number_value(about->pid), "ppid",
                              number_value(about->ppid), "command",
                              texts_value(pool, process->command, process->argument_count),
                              "checked", !process->unchecked, "ending", endings[about->ending],
                              "status", number_value(about->status));
    if (process->unchecked)
        with(with(value, json_pack("{so}", "cause", text_value(pool, process->unchecked))),
             judgement_value(pool, &process->judgement));
    /* A process that was killed outright may have left an earlier check. */
    if (!process->unchecked || process->group_count > 0)
        with(value, check_value(writer, process));
    with(value, live_value(writer->digest, process,
                           &(struct stack_writer){ stack_value, site_value, writer }));
    return with(value, json_pack("{so}", "notes", notes_value(writer, process)));
}

static json_t *verdict_value(struct pool *pool, const struct verdict *verdict)
{
    if (!verdict->line)
        return NULL;
    return json_pack("{si so}", "status", verdict->status, "reasons",
                     texts_value(pool, verdict->reasons, verdict->reason_count));
}

void write_json(FILE *stream, const struct digest *digest)
{
    const struct report *report = digest->report;
    struct writer writer = { digest, digest->pool, table_new(digest->pool), json_array() };
    json_t *processes = json_array();
    for (size_t i = 0; i < report->process_count; i++)
        json_array_append_new(processes, process_value(&writer, report->processes[i]));
    json_t *summary = with(json_pack("{so so}", "checked", number_value(digest->summary.checked),
                                     "unchecked", number_value(digest->summary.unchecked)),
                           summary_value(&digest->summary));
    json_t *remarks = texts_value(digest->pool, report->remarks, report->remark_count);
    if (report->verdict.line)
        json_array_append_new(remarks, text_value(digest->pool, report->verdict.line));
    write_value(stream,
                json_pack("{si so* so so so so* so}", "version", 1, "verdict",
                          verdict_value(digest->pool, &report->verdict), "summary", summary,
                          "remarks", remarks, "findings", findings_value(&writer, digest, false),
                          "fixed",
                          digest->earlier ? findings_value(&writer, digest->earlier, true) : NULL,
                          "processes", processes));
    json_decref(writer.shared);
}
