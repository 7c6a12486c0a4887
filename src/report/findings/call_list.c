#include "report/findings/call_list.h"

#include "report/support/printable.h"
#include "report/symbols/sources.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct labeller *labeller_new(struct pool *pool)
{
    char folder[PATH_MAX];
    struct labeller *labeller = POOL_NEW(pool, struct labeller, 1);
    *labeller = (struct labeller){
        .pool = pool,
        .folder = pool_string(pool, getcwd(folder, sizeof folder) ? folder : "/"),
        .by_stack = table_new(pool),
        .by_frame = table_new(pool),
        .by_text = table_new(pool),
        .families = table_new(pool),
    };
    return labeller;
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
static const char *short_path(const struct labeller *labeller, const char *path)
{
    const char *below = path_under(path, labeller->folder), *slash = strrchr(labeller->folder, '/');
    if (below)
        return below;
    below =
        path_under_prefix(path, labeller->folder, slash ? (size_t)(slash - labeller->folder) : 0);
    return below ? pool_format(labeller->pool, "../%s", below) : path;
}

static const char *describe_where(const struct labeller *labeller, const struct frame *frame,
                                  const struct place *place)
{
    if (place->file && place->line)
        return pool_format(labeller->pool, "%s:%" PRIu32, short_path(labeller, place->file),
                           place->line);
    if (!frame->module)
        return "unknown code";
    if (place->function && !frame->module->is_users)
        return frame->module->name;
    return pool_format(labeller->pool, "%s+0x%" PRIx64, frame->module->name, frame->offset);
}

static struct family *family_named(struct labeller *labeller, const char *name)
{
    void **slot = table_slot(labeller->families, name, strlen(name));
    if (!*slot)
        *slot = pool_copy(labeller->pool, &(struct family){ name, NULL }, sizeof(struct family));
    return *slot;
}

static struct label *label_of(struct labeller *labeller, const struct frame *frame,
                              const struct place *place)
{
    struct pool *pool = labeller->pool;
    struct label label = { .id = labeller->label_count, .frame = frame, .place = place };
    label.function = place->function ? printable(pool, place->function) : NULL;
    label.where = printable(pool, describe_where(labeller, frame, place));
    label.text =
        label.function ? pool_format(pool, "%s (%s)", label.function, label.where) : label.where;
    void **slot = table_slot(labeller->by_text, label.text, strlen(label.text));
    if (!*slot) {
        label.family = family_named(labeller, place->function ? place->function
                                              : frame->module ? frame->module->name
                                                              : "");
        *slot = pool_copy(pool, &label, sizeof label);
        POOL_APPEND(pool, labeller->labels, labeller->label_count) = *slot;
    }
    return *slot;
}

static struct label **labels_of(struct labeller *labeller, const struct frame *frame)
{
    void **slot = table_slot_of(labeller->by_frame, frame);
    if (!*slot) {
        struct label **labels = POOL_NEW(labeller->pool, struct label *, frame->place_count);
        for (size_t i = 0; i < frame->place_count; i++)
            labels[i] = label_of(labeller, frame, &frame->places[i]);
        *slot = labels;
    }
    return *slot;
}

static void quote_source(struct pool *pool, struct label *label, const char *line)
{
    if (label->source)
        return;
    label->source = printable(pool, source_quotation(pool, line));
    for (; *line; line++)
        label->source_width += (*line & 0xc0) != 0x80;
}

static struct call_list *new_calls(struct labeller *labeller, const struct stack *stack)
{
    static const struct place nowhere;
    static const struct frame unknown;
    struct call_list *calls = POOL_NEW(labeller->pool, struct call_list, 1);
    size_t depth = stack_depth(stack), capacity = 1;
    for (size_t f = 0; f < depth; f++)
        capacity += stack->frames[f]->place_count;
    calls->stack = stack;
    calls->labels = POOL_NEW(labeller->pool, struct label *, capacity);
    for (size_t f = 0; f < depth; f++) {
        const struct frame *frame = stack->frames[f];
        struct label **labels = labels_of(labeller, frame);
        for (size_t p = 0; p < frame->place_count; p++) {
            if (!calls->site && &frame->places[p] == stack->site) {
                calls->site = labels[p];
                calls->site_index = calls->label_count;
            }
            calls->labels[calls->label_count++] = labels[p];
        }
    }
    if (!calls->site)
        calls->site = calls->labels[calls->label_count++] = label_of(labeller, &unknown, &nowhere);
    else if (stack->site->source)
        quote_source(labeller->pool, calls->site, stack->site->source);
    return calls;
}

const struct call_list *call_list_of(struct labeller *labeller, const struct stack *stack)
{
    if (!stack)
        return NULL;
    void **slot = table_slot_of(labeller->by_stack, stack);
    if (!*slot)
        *slot = new_calls(labeller, stack);
    return *slot;
}
