#include "report/load/load.h"

#include "report/load/catalog.h"
#include "report/load/order.h"
#include "report/support/file.h"
#include "report/support/progress.h"
#include "report/symbols/functions.h"
#include "report/symbols/symbols.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <string.h>

struct loader {
    struct report *report;
    struct pool *pool;
    const struct record *record;
    struct process *process;
    bool saved; /* it carries its symbols, and this machine's files are not to be read */
    const char *strings;
    struct cycle *cycles;
};

static const char *copy_section(const struct loader *loader, uint32_t type)
{
    return pool_copy(loader->pool, record_bytes(loader->record, type),
                     record_count(loader->record, type));
}

static const char *string_at(struct loader *loader, uint32_t offset)
{
    if (!*record_string(loader->record, offset))
        return NULL;
    if (!loader->strings)
        loader->strings = copy_section(loader, RECORD_STRINGS);
    return loader->strings + offset;
}

/* The rules judge everything afresh, but for a ready suppression. */
static struct judgement load_judgement(struct loader *loader, struct saved_judgement saved)
{
    return (struct judgement){ saved.standing, string_at(loader, saved.reason),
                               .rule = string_at(loader, saved.rule) };
}

/* What a baseline said stands, unless another is asked. Version 1 has only the judgement. */
static struct baseline_answer load_answer(const struct loader *loader, enum baseline_state state,
                                          struct judgement judgement)
{
    if (loader->record->version == 1 && judgement.standing == STANDING_KNOWN)
        state = BASELINE_KNOWN;
    else if (loader->record->version == 1 && judgement.reason &&
             strstr(judgement.reason, "baseline"))
        state = strstr(judgement.reason, "not in") ? BASELINE_NEW : BASELINE_GROWN;
    if (state == BASELINE_NEW && judgement.standing != STANDING_FAILS)
        return (struct baseline_answer){ state, "not in the baseline" };
    return (struct baseline_answer){ state, state == BASELINE_UNASKED ? NULL : judgement.reason };
}

static void load_command(struct loader *loader)
{
    struct process *process = loader->process;
    const char *word = copy_section(loader, RECORD_COMMAND);
    const char *end = word + record_count(loader->record, RECORD_COMMAND);
    for (; word < end; word += strlen(word) + 1)
        POOL_APPEND(loader->pool, process->command, process->argument_count) = word;
}

static void load_modules(struct loader *loader)
{
    const struct record *record = loader->record;
    for (size_t i = 0; i < record_count(record, RECORD_MODULES); i++) {
        struct record_module raw = RECORD_ITEM(record, RECORD_MODULES, record_module, i);
        struct saved_module saved = RECORD_ITEM(record, SAVED_MODULES, saved_module, i);
        bool keeps_owner = loader->saved && !loader->report->settings.is_users;
        struct module *module =
            catalog_module(loader->report, record_string(record, raw.path), raw.build_id,
                           raw.build_id_size, keeps_owner ? &(bool){ saved.is_users } : NULL);
        module->was_unloaded |= raw.is_unloaded != 0;
        if (loader->saved && module->symbols == SYMBOLS_UNREAD)
            module->symbols = saved.symbols;
        if (module->function_count == 0 && saved.function_count > 0) {
            module->function_count = saved.function_count;
            module->functions = POOL_NEW(loader->pool, uint32_t, saved.function_count);
            for (size_t f = 0; f < saved.function_count; f++)
                record_item(record, SAVED_FUNCTIONS, saved.first_function + f,
                            &module->functions[f], sizeof *module->functions);
        }
        POOL_APPEND(loader->pool, loader->process->modules, loader->process->module_count) = module;
    }
}

static struct place load_place(struct loader *loader, size_t index)
{
    struct saved_place raw = RECORD_ITEM(loader->record, SAVED_PLACES, saved_place, index);
    const char *function = string_at(loader, raw.function), *symbol = string_at(loader, raw.symbol);
    return (struct place){ .function = function,
                           .symbol = function && symbol ? symbol : function,
                           .file = string_at(loader, raw.file),
                           .line = raw.line,
                           .source = string_at(loader, raw.source),
                           .is_wrapper = raw.is_wrapper,
                           .is_library = raw.is_library,
                           .is_inlined_widely = raw.is_inlined_widely,
                           .signature = raw.signature,
                           .result = raw.result };
}

/* Another record may have had the frame, but not all that is read only on demand. */
static void load_places(struct loader *loader, struct frame *frame, struct saved_frame saved)
{
    bool is_new = frame->place_count == 0;
    if (is_new) {
        frame->place_count = saved.place_count ? saved.place_count : 1;
        frame->places = POOL_NEW(loader->pool, struct place, frame->place_count);
    }
    frame->has_results = true;
    for (size_t i = 0; i < saved.place_count && i < frame->place_count; i++) {
        struct place loaded = load_place(loader, saved.first_place + i), *place = &frame->places[i];
        if (is_new)
            *place = loaded;
        place->source = place->source ?: loaded.source;
        place->result = place->result ?: loaded.result;
    }
    if (is_new && saved.has_callee) {
        struct place callee = load_place(loader, saved.first_place + saved.place_count);
        frame->callee = callee.function ? pool_copy(loader->pool, &callee, sizeof callee) : NULL;
    }
}

/* Each process adds to what is known of a stack's callers, and that may move its site. */
static void add_callers(struct loader *loader, struct stack *stack, struct record_stack raw)
{
    bool is_news =
        (raw.shared_frames & ~stack->shared_frames) || (raw.spared_frames & ~stack->spared_frames);
    stack->shared_frames |= raw.shared_frames;
    stack->spared_frames |= raw.spared_frames;
    if (is_news && stack->site) {
        stack->site = NULL;
        report_symbolize(loader->report, stack);
    }
}

static struct frame *load_frame(struct loader *loader, size_t index)
{
    struct record_frame raw = RECORD_ITEM(loader->record, RECORD_FRAMES, record_frame, index);
    struct module *module = raw.module == RECORD_NONE ? NULL : loader->process->modules[raw.module];
    struct frame *frame = catalog_frame(loader->report, module, raw.offset);
    frame->lacks_table |= raw.lacks_table != 0;
    if (loader->saved)
        load_places(loader, frame, RECORD_ITEM(loader->record, SAVED_FRAMES, saved_frame, index));
    return frame;
}

static void load_stacks(struct loader *loader)
{
    for (size_t i = 0; i < record_count(loader->record, RECORD_STACKS); i++) {
        struct record_stack raw = RECORD_ITEM(loader->record, RECORD_STACKS, record_stack, i);
        struct frame *frames[RECORD_MAX_FRAMES];
        progress_show("reading stacks", i, record_count(loader->record, RECORD_STACKS));
        for (size_t f = 0; f < raw.frame_count; f++)
            frames[f] = load_frame(loader, raw.first_frame + f);
        struct stack *stack = catalog_stack(loader->report, raw.allocator, frames, raw.frame_count);
        stack->is_too_deep |= raw.is_too_deep != 0;
        add_callers(loader, stack, raw);
        POOL_APPEND(loader->pool, loader->process->stacks, loader->process->stack_count) = stack;
    }
}

static struct stack *stack_at(struct loader *loader, uint32_t index)
{
    if (index == RECORD_NONE)
        return catalog_stack(loader->report, RECORD_MALLOC, NULL, 0);
    return loader->process->stacks[index];
}

static struct stack *shown_stack(struct loader *loader, uint32_t index)
{
    struct stack *stack = stack_at(loader, index);
    report_symbolize(loader->report, stack);
    return stack;
}

static struct edge load_edge(struct loader *loader, size_t index)
{
    struct record_edge raw = RECORD_ITEM(loader->record, RECORD_EDGES, record_edge, index);
    struct saved_edge saved = RECORD_ITEM(loader->record, SAVED_EDGES, saved_edge, index);
    struct edge edge = { shown_stack(loader, raw.stack), raw.offset, raw.block_size, NULL };
    edge.field = loader->saved ? string_at(loader, saved.field)
                               : symbolize_field(loader->report->catalog->symbolizer, &edge);
    return edge;
}

static void load_cycles(struct loader *loader, struct group *groups)
{
    size_t count = record_count(loader->record, RECORD_CYCLES);
    loader->cycles = POOL_NEW(loader->pool, struct cycle, count);
    for (size_t i = 0; i < count; i++) {
        struct record_cycle raw = RECORD_ITEM(loader->record, RECORD_CYCLES, record_cycle, i);
        struct cycle *cycle = &loader->cycles[i];
        *cycle = (struct cycle){ .group = &groups[raw.group],
                                 .shape = raw.shape,
                                 .count = raw.count,
                                 .smallest = raw.smallest,
                                 .largest = raw.largest,
                                 .loop_length = raw.loop_length };
        for (size_t e = 0; e < raw.edge_count; e++) {
            struct edge edge = load_edge(loader, raw.first_edge + e);
            POOL_APPEND(loader->pool, cycle->edges, cycle->edge_count) = edge;
        }
    }
}

/* A GObject points to its own private part. That is no reference, so it is no cycle. */
static bool only_points_into_itself(const struct group *group)
{
    enum { ALLOCATOR_FRAMES = 5 };
    const struct stack *stack = group->stack;
    if (!group->cycle || group->cycle->shape != RECORD_SELF_LOOP)
        return false;
    for (size_t i = 0; i < stack->frame_count && i < ALLOCATOR_FRAMES; i++) {
        const char *function = frame_function(stack->frames[i])->function;
        if (function && strcmp(function, "g_type_create_instance") == 0)
            return true;
    }
    return false;
}

static void load_group(struct loader *loader, struct group *groups, size_t i, const char *contents)
{
    struct record_group raw = RECORD_ITEM(loader->record, RECORD_GROUPS, record_group, i);
    struct saved_group saved = RECORD_ITEM(loader->record, SAVED_GROUPS, saved_group, i);
    bool is_shown = report_shows_kind(loader->report, loader->process, raw.kind);
    struct group *group = &groups[i];
    *group = (struct group){
        .kind = raw.kind,
        .stack = is_shown ? shown_stack(loader, raw.stack) : stack_at(loader, raw.stack),
        .amount = raw.amount,
        .reclaimed = raw.reclaimed,
        .sample = raw.sample,
        .cycle = raw.kind == RECORD_CYCLE ? &loader->cycles[raw.cycle] : NULL,
        .owner = raw.owner == RECORD_NONE ? NULL : &groups[raw.owner],
        .suppressed_by = string_at(loader, saved.suppressed_by),
    };
    memcpy(group->generations, raw.generations, sizeof raw.generations);
    group->judgement = load_judgement(loader, saved.judgement);
    group->baseline = load_answer(loader, saved.baseline, group->judgement);
    /* A cycle's other members come after the one that stands for it, and go the same way. */
    if (group->cycle && (group->cycle->group == group ? only_points_into_itself(group)
                                                      : !group->cycle->group->cycle)) {
        group->kind = group->owner ? RECORD_INDIRECT : RECORD_DIRECT;
        group->cycle = NULL;
    }
    if (contents && raw.contents_size > 0) {
        group->contents = (const unsigned char *)contents + raw.contents_start;
        group->contents_size = raw.contents_size;
    }
}

static struct event load_event(struct loader *loader, size_t index, enum event_kind otherwise)
{
    struct saved_event saved = RECORD_ITEM(loader->record, SAVED_EVENTS, saved_event, index);
    enum event_kind kind = saved.kind != EVENT_NONE ? saved.kind : otherwise;
    return (struct event){ kind, string_at(loader, saved.holder),
                           kind != EVENT_NONE ? shown_stack(loader, saved.stack) : NULL,
                           saved.is_optimised };
}

static void load_story(struct loader *loader, struct group *groups, size_t index)
{
    struct saved_story saved = RECORD_ITEM(loader->record, SAVED_STORIES, saved_story, index);
    struct story *story = POOL_NEW(loader->pool, struct story, 1);
    size_t next = saved.first_event;
    *story = (struct story){ .loss = load_event(loader, next++, EVENT_NONE),
                             .doubt = string_at(loader, saved.doubt),
                             .type = string_at(loader, saved.type),
                             .counter = string_at(loader, saved.counter),
                             .counter_doubt = string_at(loader, saved.counter_doubt) };
    for (size_t i = 0; i < saved.earlier_count; i++) {
        struct event event = load_event(loader, next++, EVENT_STORED);
        POOL_APPEND(loader->pool, story->earlier, story->earlier_count) = event;
    }
    for (size_t i = 0; i < saved.unreleased_count; i++) {
        struct saved_event raw = RECORD_ITEM(loader->record, SAVED_EVENTS, saved_event, next++);
        struct reference reference =
            catalog_reference(loader->report, shown_stack(loader, raw.stack), raw.helper_count);
        reference.count = raw.count;
        POOL_APPEND(loader->pool, story->unreleased, story->unreleased_count) = reference;
    }
    groups[saved.group].story = story;
}

static void load_groups(struct loader *loader)
{
    size_t count = record_count(loader->record, RECORD_GROUPS);
    const char *contents =
        loader->report->settings.show_contents ? copy_section(loader, RECORD_CONTENTS) : NULL;
    struct group *groups = XCNEWVEC(struct group, count);
    load_cycles(loader, groups);
    for (size_t i = 0; i < count; i++) {
        progress_show("finding symbols", i, count);
        load_group(loader, groups, i, contents);
    }
    for (size_t i = 0; i < record_count(loader->record, SAVED_STORIES); i++)
        load_story(loader, groups, i);
    process_take_groups(loader->pool, loader->process, groups, count);
    free(groups);
}

static int compare_notes(const void *left, const void *right)
{
    const struct note *a = left, *b = right;
    int order = COMPARE(a->kind, b->kind);
    if (!order)
        order = stack_compare(a->stack, b->stack);
    if (!order)
        order = stack_compare(a->other_stack, b->other_stack);
    return order ? order : strcmp(a->text ? a->text : "", b->text ? b->text : "");
}

static void load_notes(struct loader *loader)
{
    struct process *process = loader->process;
    for (size_t i = 0; i < record_count(loader->record, RECORD_NOTES); i++) {
        struct record_note raw = RECORD_ITEM(loader->record, RECORD_NOTES, record_note, i);
        struct note note = {
            .kind = raw.kind,
            .text = string_at(loader, raw.text),
            .stack = raw.stack == RECORD_NONE ? NULL : shown_stack(loader, raw.stack),
            .other_stack =
                raw.other_stack == RECORD_NONE ? NULL : shown_stack(loader, raw.other_stack),
            .count = raw.count,
            .path = path_load(loader->report, process, loader->record, raw.path),
        };
        struct saved_note saved = RECORD_ITEM(loader->record, SAVED_NOTES, saved_note, i);
        note.judgement = load_judgement(loader, saved.judgement);
        note.baseline = load_answer(loader, saved.baseline, note.judgement);
        note.is_suppressed = note.judgement.standing == STANDING_SUPPRESSED;
        process->has_unknown_roots |= note.kind == RECORD_ROOTS_UNKNOWN;
        if (note.kind == RECORD_NOT_CHECKED)
            process->unchecked = note.text ? note.text : "no cause was recorded";
        else
            POOL_APPEND(loader->pool, process->notes, process->note_count) = note;
    }
    if (process->note_count > 1)
        qsort(process->notes, process->note_count, sizeof *process->notes, compare_notes);
}

static void load_descriptors(struct loader *loader)
{
    struct process *process = loader->process;
    for (size_t i = 0; i < record_count(loader->record, RECORD_DESCRIPTORS); i++) {
        struct record_descriptor raw =
            RECORD_ITEM(loader->record, RECORD_DESCRIPTORS, record_descriptor, i);
        struct descriptor open = { raw.number, raw.is_inherited, string_at(loader, raw.target),
                                   raw.stack == RECORD_NONE ? NULL : process->stacks[raw.stack],
                                   raw.memory_bytes };
        POOL_APPEND(loader->pool, process->descriptors, process->descriptor_count) = open;
    }
}

static void load_outcome(struct loader *loader)
{
    const struct record *record = loader->record;
    struct process *process = loader->process;
    struct saved_process saved = RECORD_ITEM(record, SAVED_PROCESS, saved_process, 0);
    process->totals = RECORD_ITEM(record, RECORD_TOTALS, record_totals, 0);
    process->collector = RECORD_ITEM(record, RECORD_COLLECTOR, record_collector, 0);
    for (size_t i = 0; i < record_count(record, RECORD_TIMELINE); i++)
        POOL_APPEND(loader->pool, process->timeline, process->moment_count) =
            RECORD_ITEM(record, RECORD_TIMELINE, record_moment, i);
    if (loader->saved)
        process->unchecked = string_at(loader, saved.unchecked);
    if (!process->unchecked && record_count(record, RECORD_TOTALS) == 0)
        process->unchecked = "its record holds no check";
    process->judgement = load_judgement(loader, saved.judgement);
    process->baseline = load_answer(loader, saved.baseline, process->judgement);
    process->absence = saved.absence;
    if (record->version == 1 && process->judgement.reason &&
        strstr(process->judgement.reason, "turned off"))
        process->absence = ABSENCE_TURNED_OFF;
    if (record_count(record, RECORD_EXIT) > 0 && process->group_count > 0)
        process->exit_stack =
            shown_stack(loader, RECORD_ITEM(record, RECORD_EXIT, record_exit, 0).stack);
}

struct process *report_load_process(struct report *report, const struct record *record)
{
    struct process *process = POOL_NEW(report->pool, struct process, 1);
    struct loader loader = { .report = report,
                             .pool = report->pool,
                             .record = record,
                             .process = process,
                             .saved = record_count(record, SAVED_PROCESS) > 0 };
    process->purpose = record->purpose;
    process->about = RECORD_ITEM(record, RECORD_PROCESS, record_process, 0);
    if (record_count(record, RECORD_RULES) > 0)
        process->rules = copy_section(&loader, RECORD_RULES);
    report->catalog->loads++;
    symbolizer_visit(report->catalog->symbolizer, loader.saved ? NULL : &process->about);
    load_command(&loader);
    load_modules(&loader);
    load_stacks(&loader);
    load_notes(&loader);
    load_groups(&loader);
    load_descriptors(&loader);
    load_outcome(&loader);
    process->live = live_heap_load(report, process, record);
    process_settle(report, process);
    progress_end();
    return process;
}

bool report_load_bytes(struct report *report, const void *bytes, size_t size,
                       struct failure *failure)
{
    uint64_t expected = 0, run_size = 0;
    size_t at = 0;
    do {
        struct record record;
        const char *problem = record_read(&record, (const char *)bytes + at, size - at);
        if (problem)
            return fail(failure, "%s", problem);
        at += record.size;
        uint64_t count = RECORD_ITEM(&record, SAVED_REPORT, saved_report, 0).process_count;
        if (record_count(&record, SAVED_REPORT) == 0) {
            struct process *process = report_load_process(report, &record);
            process->run_size = run_size;
            report_add_process(report, process);
            expected -= expected > 0;
            run_size = 0;
        } else if (record.purpose == RECORD_INTERIM) {
            if (count > expected)
                return fail(failure, "a run has more processes than the record");
            run_size = count;
        } else if (expected == 0) {
            expected = count;
        } else {
            break;
        }
    } while (at < size);
    return expected == 0 || fail(failure, "the record is cut short");
}

bool report_load_file(struct report *report, const char *path, struct failure *failure)
{
    size_t size;
    char *bytes = file_read(path, RECORD_MAX_SIZE, &size, failure);
    if (!bytes)
        return false;
    struct failure cause;
    bool loaded = report_load_bytes(report, bytes, size, &cause);
    free(bytes);
    return loaded || fail(failure, "%s: %s", path, cause.text);
}

struct report *report_new(const struct report_settings *settings)
{
    struct pool *pool = pool_new();
    struct report *report = POOL_NEW(pool, struct report, 1);
    report->pool = pool;
    report->settings = *settings;
    report->catalog = POOL_NEW(pool, struct catalog, 1);
    *report->catalog = (struct catalog){
        .modules = table_new(pool),
        .frames = table_new(pool),
        .stacks = table_new(pool),
        .symbolizer = symbolizer_new(pool, &report->settings),
    };
    return report;
}

void report_free(struct report *report)
{
    symbolizer_close(report->catalog->symbolizer);
    pool_free(report->pool);
}

struct process *report_unchecked_process(struct report *report, const char *const *command,
                                         const char *program, const char *cause)
{
    struct process *process = POOL_NEW(report->pool, struct process, 1);
    process->purpose = RECORD_FINAL;
    for (; *command; command++)
        POOL_APPEND(report->pool, process->command, process->argument_count) =
            pool_string(report->pool, *command);
    process->unchecked = pool_string(report->pool, cause);
    if (program) {
        struct module *module = catalog_module(report, program, NULL, 0, NULL);
        POOL_APPEND(report->pool, process->modules, process->module_count) = module;
    }
    return process;
}

void report_name_as_valgrind(struct report *report, struct stack *stack)
{
    symbolize_as_valgrind(report->catalog->symbolizer, stack);
}

void report_symbolize(struct report *report, struct stack *stack)
{
    symbolize_stack(report->catalog->symbolizer, stack);
}

void report_list_functions(struct report *report, struct module *module)
{
    symbolize_functions(report->catalog->symbolizer, module);
}

bool report_module_lacks(struct report *report, struct module *module, const char *function)
{
    report_list_functions(report, module);
    return module_lacks_function(module, function);
}
