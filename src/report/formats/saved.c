/* Writes the model back as records, with the sections of report/model/saved.h. */
#include "report/formats/formats.h"
#include "report/load/read.h"
#include "report/model/live_heap.h"

#include <stdlib.h>
#include <string.h>

/* One record, as it grows. */
struct saver {
    struct pool *pool;
    struct record_part parts[RECORD_PARTS];
    struct table *strings;
    struct table *indexes; /* of modules, stacks and cycles, and of each frame's first place */
    struct table *listed;  /* the modules whose functions the file has already */
};

static struct record_part *part_of(struct saver *saver, uint32_t type)
{
    return &saver->parts[record_part_index(type)];
}

static uint32_t next_index(struct saver *saver, uint32_t type)
{
    return (uint32_t)part_of(saver, type)->count;
}

/* Returns the index of the first. */
static uint32_t add_items(struct saver *saver, uint32_t type, const void *items, size_t size,
                          size_t count)
{
    struct record_part *part = part_of(saver, type);
    uint32_t first = next_index(saver, type);
    part->type = type;
    part->item_size = (uint32_t)size;
    for (size_t i = 0; i < count; i++) {
        char *room = pool_make_room(saver->pool, (void *)part->items, part->count, size);
        memcpy(room + part->count++ * size, (const char *)items + i * size, size);
        part->items = room;
    }
    return first;
}

#define ADD(saver, type, item) add_items((saver), (type), &(item), sizeof(item), 1)

/* Returns whether `*index` is new, and so is for the caller to fill in. */
static bool claim(struct saver *saver, void **slot, uint32_t **index)
{
    bool is_new = !*slot;
    if (is_new)
        *slot = POOL_NEW(saver->pool, uint32_t, 1);
    *index = *slot;
    return is_new;
}

static uint32_t save_string(struct saver *saver, const char *text)
{
    uint32_t *offset;
    size_t size = text ? strlen(text) + 1 : 1;
    if (claim(saver, table_slot(saver->strings, text ? text : "", size), &offset))
        *offset = add_items(saver, RECORD_STRINGS, text ? text : "", 1, size);
    return *offset;
}

static struct saved_judgement save_judgement(struct saver *saver, const struct judgement *judgement)
{
    uint32_t reason = save_string(saver, judgement->reason);
    return (struct saved_judgement){ judgement->standing, reason,
                                     save_string(saver, judgement->rule) };
}

static uint32_t save_module(struct saver *saver, const struct module *module)
{
    uint32_t *index;
    if (!module)
        return RECORD_NONE;
    if (!claim(saver, table_slot_of(saver->indexes, module), &index))
        return *index;
    struct record_module raw = { .path = save_string(saver, module->path),
                                 .is_unloaded = module->was_unloaded };
    for (const char *digit = module->build_id; *digit; digit += 2)
        raw.build_id[raw.build_id_size++] =
            (uint8_t)strtoul((char[]){ digit[0], digit[1], '\0' }, NULL, 16);
    struct saved_module saved = { module->is_users, .symbols = module->symbols };
    void **listed = table_slot_of(saver->listed, module);
    if (!*listed || !*module->build_id) {
        *listed = listed;
        saved.function_count = (uint32_t)module->function_count;
        saved.first_function = add_items(saver, SAVED_FUNCTIONS, module->functions,
                                         sizeof *module->functions, module->function_count);
    }
    ADD(saver, SAVED_MODULES, saved);
    return *index = ADD(saver, RECORD_MODULES, raw);
}

static void save_place(struct saver *saver, const struct place *place)
{
    struct saved_place saved = { .line = place->line,
                                 .is_wrapper = place->is_wrapper,
                                 .signature = place->signature,
                                 .is_library = place->is_library,
                                 .is_inlined_widely = place->is_inlined_widely,
                                 .result = place->result };
    saved.function = save_string(saver, place->function);
    saved.symbol = save_string(saver, place->symbol);
    saved.file = save_string(saver, place->file);
    saved.source = save_string(saver, place->source);
    ADD(saver, SAVED_PLACES, saved);
}

static void save_frame(struct saver *saver, const struct frame *frame)
{
    uint32_t *first_place;
    if (claim(saver, table_slot_of(saver->indexes, frame), &first_place)) {
        *first_place = next_index(saver, SAVED_PLACES);
        for (size_t i = 0; i < frame->place_count; i++)
            save_place(saver, &frame->places[i]);
        if (frame->callee)
            save_place(saver, frame->callee);
    }
    struct record_frame raw = { frame->offset, save_module(saver, frame->module),
                                frame->lacks_table };
    struct saved_frame saved = { *first_place, (uint32_t)frame->place_count,
                                 frame->callee != NULL };
    ADD(saver, RECORD_FRAMES, raw);
    ADD(saver, SAVED_FRAMES, saved);
}

static uint32_t save_stack(struct saver *saver, const struct stack *stack)
{
    uint32_t *index;
    if (!stack)
        return RECORD_NONE;
    if (!claim(saver, table_slot_of(saver->indexes, stack), &index))
        return *index;
    struct record_stack raw = { next_index(saver, RECORD_FRAMES),
                                (uint32_t)stack->frame_count,
                                stack->allocator,
                                stack->shared_frames,
                                stack->spared_frames,
                                stack->is_too_deep };
    for (size_t i = 0; i < stack->frame_count; i++)
        save_frame(saver, stack->frames[i]);
    return *index = ADD(saver, RECORD_STACKS, raw);
}

static uint32_t save_cycle(struct saver *saver, const struct process *process,
                           const struct cycle *cycle)
{
    uint32_t *index;
    if (!cycle)
        return RECORD_NONE;
    if (!claim(saver, table_slot_of(saver->indexes, cycle), &index))
        return *index;
    struct record_cycle raw = { (uint32_t)(cycle->group - process->groups),
                                cycle->shape,
                                cycle->count,
                                cycle->smallest,
                                cycle->largest,
                                cycle->loop_length,
                                next_index(saver, RECORD_EDGES),
                                (uint32_t)cycle->edge_count };
    for (size_t i = 0; i < cycle->edge_count; i++) {
        const struct edge *edge = &cycle->edges[i];
        struct record_edge raw_edge = { edge->offset, edge->block_size,
                                        save_stack(saver, edge->stack), 0 };
        struct saved_edge saved = { save_string(saver, edge->field) };
        ADD(saver, RECORD_EDGES, raw_edge);
        ADD(saver, SAVED_EDGES, saved);
    }
    return *index = ADD(saver, RECORD_CYCLES, raw);
}

static uint32_t save_event(struct saver *saver, const struct event *event)
{
    struct saved_event saved = { event->kind, save_string(saver, event->holder),
                                 .is_optimised = event->is_optimised };
    saved.stack = save_stack(saver, event->stack);
    return ADD(saver, SAVED_EVENTS, saved);
}

static void save_story(struct saver *saver, const struct story *story, uint32_t group)
{
    struct saved_story saved = { .group = group,
                                 .first_event = save_event(saver, &story->loss),
                                 .earlier_count = (uint32_t)story->earlier_count,
                                 .unreleased_count = (uint32_t)story->unreleased_count };
    saved.doubt = save_string(saver, story->doubt);
    saved.type = save_string(saver, story->type);
    saved.counter = save_string(saver, story->counter);
    saved.counter_doubt = save_string(saver, story->counter_doubt);
    for (size_t i = 0; i < story->earlier_count; i++)
        save_event(saver, &story->earlier[i]);
    for (size_t i = 0; i < story->unreleased_count; i++) {
        const struct reference *reference = &story->unreleased[i];
        struct saved_event event = { EVENT_NONE, save_string(saver, NULL),
                                     .helper_count = (uint16_t)reference->helper_count,
                                     .count = reference->count };
        event.stack = save_stack(saver, reference->whole);
        ADD(saver, SAVED_EVENTS, event);
    }
    ADD(saver, SAVED_STORIES, saved);
}

static void save_group(struct saver *saver, const struct process *process,
                       const struct group *group)
{
    const struct group *owner = group->owner ?: group->holder;
    struct record_group raw = {
        .owner = owner ? (uint32_t)(owner - process->groups) : RECORD_NONE,
        .kind = group->kind,
        .amount = group->amount,
        .reclaimed = group->reclaimed,
        .contents_size = (uint32_t)group->contents_size,
    };
    memcpy(raw.generations, group->generations, sizeof raw.generations);
    raw.stack = save_stack(saver, group->stack);
    raw.cycle = save_cycle(saver, process, group->cycle);
    raw.contents_start =
        add_items(saver, RECORD_CONTENTS, group->contents, 1, group->contents_size);
    struct saved_group saved = { .suppressed_by = save_string(saver, group->suppressed_by),
                                 .baseline = group->baseline.state };
    saved.judgement = save_judgement(saver, &group->judgement);
    if (group->story)
        save_story(saver, group->story, next_index(saver, RECORD_GROUPS));
    ADD(saver, RECORD_GROUPS, raw);
    ADD(saver, SAVED_GROUPS, saved);
}

static struct record_path save_path(struct saver *saver, const struct path *path)
{
    struct record_path raw = { next_index(saver, RECORD_LINKS), (uint32_t)path->count };
    for (const struct link *link = path->links; link < path->links + path->count; link++) {
        struct record_link about = link->about;
        if (link->stack)
            about.id = save_stack(saver, link->stack);
        if (link->module)
            about.id = save_module(saver, link->module);
        about.name = save_string(saver, link->name);
        about.file = save_string(saver, link->file);
        ADD(saver, RECORD_LINKS, about);
    }
    return raw;
}

static void save_note(struct saver *saver, const struct note *note)
{
    struct record_note raw = { note->kind, save_string(saver, note->text), .count = note->count };
    raw.stack = save_stack(saver, note->stack);
    raw.other_stack = save_stack(saver, note->other_stack);
    if (note->path)
        raw.path = save_path(saver, note->path);
    struct saved_note saved = { save_judgement(saver, &note->judgement), note->baseline.state };
    ADD(saver, RECORD_NOTES, raw);
    ADD(saver, SAVED_NOTES, saved);
}

static void save_descriptor(struct saver *saver, const struct descriptor *open)
{
    struct record_descriptor raw = { open->number, save_stack(saver, open->stack),
                                     .is_inherited = open->is_inherited, open->memory_bytes };
    raw.target = save_string(saver, open->target);
    ADD(saver, RECORD_DESCRIPTORS, raw);
}

static void save_live_heap(struct saver *saver, const struct live_heap *heap)
{
    struct record_live_profile profile = heap->about;
    profile.why.path = save_path(saver, &heap->why);
    profile.why.referrers = save_path(saver, &heap->referrers);
    ADD(saver, RECORD_LIVE_PROFILE, profile);
    add_items(saver, RECORD_SAMPLES, heap->samples, sizeof *heap->samples, heap->sample_count);
    for (size_t i = 0; i < heap->site_count; i++) {
        const struct live_site *site = &heap->sites[i];
        struct record_live_site raw = { .stack = save_stack(saver, site->stack),
                                        .resource = site->resource,
                                        .pinned_bytes = site->pinned_bytes,
                                        .amount = site->amount,
                                        .retained = site->retained };
        raw.path = save_path(saver, &site->path);
        ADD(saver, RECORD_LIVE_SITES, raw);
        add_items(saver, RECORD_SITE_HISTORY, site->history, sizeof *site->history,
                  heap->sample_count);
    }
    for (size_t i = 0; i < heap->blocks_count; i++) {
        struct record_live raw = heap->blocks[i].about;
        raw.stack = save_stack(saver, heap->blocks[i].stack);
        ADD(saver, RECORD_LIVE, raw);
    }
    for (size_t i = 0; i < heap->cycle_count; i++) {
        struct record_live_cycle raw = heap->cycles[i].about;
        raw.loop = save_path(saver, &heap->cycles[i].loop);
        ADD(saver, RECORD_LIVE_CYCLES, raw);
    }
}

static void save_process(struct saver *saver, const struct process *process)
{
    struct saved_process saved = { .unchecked = save_string(saver, process->unchecked),
                                   .absence = process->absence,
                                   .baseline = process->baseline.state };
    saved.judgement = save_judgement(saver, &process->judgement);
    ADD(saver, SAVED_PROCESS, saved);
    ADD(saver, RECORD_PROCESS, process->about);
    ADD(saver, RECORD_TOTALS, process->totals);
    ADD(saver, RECORD_COLLECTOR, process->collector);
    add_items(saver, RECORD_TIMELINE, process->timeline, sizeof *process->timeline,
              process->moment_count);
    if (process->rules)
        add_items(saver, RECORD_RULES, process->rules, 1, strlen(process->rules));
    for (size_t i = 0; i < process->argument_count; i++)
        add_items(saver, RECORD_COMMAND, process->command[i], 1, strlen(process->command[i]) + 1);
    for (size_t i = 0; i < process->module_count; i++)
        save_module(saver, process->modules[i]);
    for (size_t i = 0; i < process->group_count; i++)
        save_group(saver, process, &process->groups[i]);
    for (size_t i = 0; i < process->note_count; i++)
        save_note(saver, &process->notes[i]);
    for (size_t i = 0; i < process->descriptor_count; i++)
        save_descriptor(saver, &process->descriptors[i]);
    if (process->exit_stack) {
        struct record_exit exit = { save_stack(saver, process->exit_stack) };
        ADD(saver, RECORD_EXIT, exit);
    }
    if (process->live)
        save_live_heap(saver, process->live);
}

static struct saver start_record(void)
{
    struct pool *pool = pool_new();
    struct saver saver = { .pool = pool, .strings = table_new(pool), .indexes = table_new(pool) };
    save_string(&saver, "");
    return saver;
}

static bool write_to_stream(void *stream, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, stream) == size;
}

static void finish_record(FILE *stream, struct saver *saver, enum record_purpose purpose)
{
    struct record_sink sink = { write_to_stream, .destination = stream };
    record_write_header(&sink, purpose);
    for (size_t i = 0; i < RECORD_PARTS; i++)
        record_write_part(&sink, saver->parts[i]);
    record_write_end(&sink);
    pool_free(saver->pool);
}

/* RECORD_FINAL counts the processes of the file, and RECORD_INTERIM those of one run in it. */
static void write_count(FILE *stream, enum record_purpose purpose, size_t process_count)
{
    struct saver saver = start_record();
    struct saved_report contents = { process_count };
    ADD(&saver, SAVED_REPORT, contents);
    finish_record(stream, &saver, purpose);
}

void write_saved(FILE *stream, const struct digest *digest)
{
    const struct report *report = digest->report;
    struct table *listed = table_new(digest->pool);
    write_count(stream, RECORD_FINAL, report->process_count);
    for (size_t i = 0; i < report->process_count; i++) {
        if (report->processes[i]->run_size > 0)
            write_count(stream, RECORD_INTERIM, report->processes[i]->run_size);
        struct saver saver = start_record();
        saver.listed = listed;
        save_process(&saver, report->processes[i]);
        finish_record(stream, &saver, report->processes[i]->purpose);
    }
}
