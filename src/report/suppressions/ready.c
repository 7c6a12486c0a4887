/* Rules that a user can paste into a file. */
#include "report/suppressions/suppressions.h"

#include "report/load/load.h"
#include "report/support/capture.h"
#include "report/support/printable.h"
#include "text/text.h"

#include <string.h>

enum { IN_CYCLE = LEAK_DEFINITE | LEAK_INDIRECT };

/* The length of the start of `text` that a line of a rule can hold as it is. */
static int plain_length(const char *text, const char *special)
{
    int length = 0;
    while ((unsigned char)text[length] >= ' ' && text[length] != '\x7f' &&
           !strchr(special, text[length]))
        length++;
    while (length && text[length - 1] == ' ')
        length--;
    return length;
}

const char *lsan_ready_rule(struct pool *pool, const struct stack *stack)
{
    const char *function = stack->site ? stack->site->function : NULL;
    const struct module *module = stack->site_frame ? stack->site_frame->module : NULL;
    if (!function && !module)
        return NULL;
    const char *subject = function ?: module->name;
    int length = plain_length(subject, "*$");
    const char *rule = pool_format(pool, LSAN_RULE_PREFIX "%s%.*s%s", function ? "^" : "/", length,
                                   subject, function && !subject[length] ? "$" : "");
    if (function && strcmp(function, "main") != 0)
        return rule;
    return pool_format(pool, "# This hides every leak under %s.\n%s", printable(pool, subject),
                       rule);
}

static const char *rule_line(struct pool *pool, const char *start, const char *name, bool is_open)
{
    int length = plain_length(name, "");
    return pool_format(pool, "   %s%.*s%s\n", start, length, name,
                       is_open || name[length] ? "*" : "");
}

/* Without its folder and its minor versions, so that the rule holds on another machine. */
static const char *object_line(struct pool *pool, const struct valgrind_frame *frame)
{
    const char *name = frame->frame->module->name, *real = basename(frame->paths[0]);
    const char *more = text_after(real, name);
    return rule_line(pool, "obj:*/", more ? name : real, more && *more);
}

static const char *frame_line(struct pool *pool, const struct valgrind_frame *frame,
                              const struct valgrind_view *view)
{
    const struct module *module = frame->frame ? frame->frame->module : NULL;
    if (module && module->was_unloaded && !view->keeps_debug_info)
        return frame->is_inlined ? "" : "   obj:*\n";
    if (strcmp(frame->names[0], VALGRIND_UNKNOWN) == 0 ||
        (frame->place && frame->place->is_declared_elsewhere))
        return module ? object_line(pool, frame) : "   obj:*\n";
    /* A suffix differs from build to build. */
    const char *name = frame->names[0];
    size_t length = symbol_plain_length(name);
    return rule_line(pool, "fun:", pool_copy(pool, name, length), name[length] != '\0');
}

static bool has_known_code(const struct stack *stack)
{
    for (size_t i = 0; i < stack->frame_count; i++)
        if (stack->frames[i]->module)
            return true;
    return false;
}

const char *valgrind_ready_rule(struct pool *pool, const struct stack *stack, unsigned kinds,
                                const struct valgrind_view *view)
{
    if (!has_known_code(stack))
        return NULL; /* a rule would name the allocator alone, and hide every leak */
    struct valgrind_frames frames;
    valgrind_frames_of(stack, view, &frames);
    const char *site =
        printable(pool, stack->site && stack->site->symbol ? stack->site->symbol : "a_module");
    const char *text =
        kinds == BAD_FREE
            ? pool_format(pool, "{\n   bad_free_in_%s\n   Memcheck:Free\n", site)
            : pool_format(pool, "{\n   leak_in_%s\n   Memcheck:Leak\n   match-leak-kinds: %s\n",
                          site, kinds == IN_CYCLE ? "definite,indirect" : leak_kind_name(kinds));
    size_t first = frames.first_shown;
    if (valgrind_renames(stack->allocator)) {
        text = pool_format(pool, "%s   ...\n   obj:*/vgpreload_memcheck*\n", text);
        first++;
    }
    for (size_t i = first; i < frames.end_shown; i++)
        text = pool_format(pool, "%s%s", text, frame_line(pool, &frames.items[i], view));
    return pool_format(pool, "%s}", text);
}

const char *valgrind_ready_rules(struct report *report, const struct group *group,
                                 enum leak_kinds kind, const struct valgrind_view *view)
{
    const struct cycle *cycle = group->cycle;
    report_name_as_valgrind(report, group->stack);
    const char *text =
        valgrind_ready_rule(report->pool, group->stack, cycle ? IN_CYCLE : kind, view);
    if (!text || !cycle || kind != LEAK_DEFINITE)
        return text;
    struct capture capture;
    fputs(text, capture_start(&capture));
    for (const struct group *member = group + 1; member <= group + group->descendant_count;
         member++) {
        if (member->cycle != cycle)
            continue;
        report_name_as_valgrind(report, member->stack);
        const char *rule = valgrind_ready_rule(report->pool, member->stack, IN_CYCLE, view);
        if (rule)
            fprintf(capture.stream, "\n%s", rule);
    }
    return capture_end(&capture, report->pool);
}
