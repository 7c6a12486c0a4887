#include "report/trace.h"

#include "report/printable.h"
#include "report/symbols/sources.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct tracer *tracer_new(struct arena *arena)
{
    char folder[PATH_MAX];
    struct tracer *tracer = ARENA_NEW(arena, struct tracer, 1);
    *tracer = (struct tracer){
        .arena = arena,
        .folder = arena_string(arena, getcwd(folder, sizeof folder) ? folder : "/"),
        .by_stack = table_new(arena),
        .by_frame = table_new(arena),
        .by_text = table_new(arena),
        .families = table_new(arena),
    };
    return tracer;
}

static const char *path_under_prefix(const char *path, const char *folder, size_t length)
{
    return length > 1 && strncmp(path, folder, length) == 0 && path[length] == '/'
               ? path + length + 1
               : NULL;
}

const char *path_under(const char *path, const char *folder)
{
    return path_under_prefix(path, folder, strlen(folder));
}

/* Tests often run in a build folder beside the sources. */
static const char *short_path(const struct tracer *tracer, const char *path)
{
    const char *below = path_under(path, tracer->folder), *slash = strrchr(tracer->folder, '/');
    if (below)
        return below;
    below = path_under_prefix(path, tracer->folder, slash ? (size_t)(slash - tracer->folder) : 0);
    return below ? arena_format(tracer->arena, "../%s", below) : path;
}

static const char *describe_where(const struct tracer *tracer, const struct frame *frame,
                                  const struct place *place)
{
    if (place->file && place->line)
        return arena_format(tracer->arena, "%s:%" PRIu32, short_path(tracer, place->file),
                            place->line);
    if (!frame->module)
        return "unknown code";
    if (place->function && !frame->module->is_users)
        return frame->module->name;
    return arena_format(tracer->arena, "%s+0x%" PRIx64, frame->module->name, frame->offset);
}

static struct family *family_named(struct tracer *tracer, const char *name)
{
    void **slot = table_slot(tracer->families, name, strlen(name));
    if (!*slot)
        *slot = arena_copy(tracer->arena, &(struct family){ name, NULL }, sizeof(struct family));
    return *slot;
}

static struct label *label_of(struct tracer *tracer, const struct frame *frame,
                              const struct place *place)
{
    struct arena *arena = tracer->arena;
    struct label label = { .id = tracer->label_count, .frame = frame, .place = place };
    label.function = place->function ? printable(arena, place->function) : NULL;
    label.where = printable(arena, describe_where(tracer, frame, place));
    label.text =
        label.function ? arena_format(arena, "%s (%s)", label.function, label.where) : label.where;
    void **slot = table_slot(tracer->by_text, label.text, strlen(label.text));
    if (!*slot) {
        label.family = family_named(tracer, place->function ? place->function
                                            : frame->module ? frame->module->name
                                                            : "");
        *slot = arena_copy(arena, &label, sizeof label);
        ARENA_APPEND(arena, tracer->labels, tracer->label_count) = *slot;
    }
    return *slot;
}

static struct label **labels_of(struct tracer *tracer, const struct frame *frame)
{
    void **slot = table_slot_of(tracer->by_frame, frame);
    if (!*slot) {
        struct label **labels = ARENA_NEW(tracer->arena, struct label *, frame->place_count);
        for (size_t i = 0; i < frame->place_count; i++)
            labels[i] = label_of(tracer, frame, &frame->places[i]);
        *slot = labels;
    }
    return *slot;
}

static void quote_source(struct arena *arena, struct label *label, const char *line)
{
    if (label->source)
        return;
    label->source = printable(arena, source_quotation(arena, line));
    for (; *line; line++)
        label->source_width += (*line & 0xc0) != 0x80;
}

static struct trace *new_trace(struct tracer *tracer, const struct stack *stack)
{
    static const struct place nowhere;
    static const struct frame unknown;
    struct trace *trace = ARENA_NEW(tracer->arena, struct trace, 1);
    size_t depth = stack_depth(stack), capacity = 1;
    for (size_t f = 0; f < depth; f++)
        capacity += stack->frames[f]->place_count;
    trace->stack = stack;
    trace->labels = ARENA_NEW(tracer->arena, struct label *, capacity);
    for (size_t f = 0; f < depth; f++) {
        const struct frame *frame = stack->frames[f];
        struct label **labels = labels_of(tracer, frame);
        for (size_t p = 0; p < frame->place_count; p++) {
            if (!trace->site && &frame->places[p] == stack->site) {
                trace->site = labels[p];
                trace->site_index = trace->label_count;
            }
            trace->labels[trace->label_count++] = labels[p];
        }
    }
    if (!trace->site)
        trace->site = trace->labels[trace->label_count++] = label_of(tracer, &unknown, &nowhere);
    else if (stack->site->source)
        quote_source(tracer->arena, trace->site, stack->site->source);
    return trace;
}

const struct trace *trace_of(struct tracer *tracer, const struct stack *stack)
{
    if (!stack)
        return NULL;
    void **slot = table_slot_of(tracer->by_stack, stack);
    if (!*slot)
        *slot = new_trace(tracer, stack);
    return *slot;
}
