/* Rules that a user can paste into a file. */
#include "report/suppressions/suppressions.h"

#include "report/support/printable.h"
#include "report/suppressions/valgrind_frames.h"

#include <string.h>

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

static const char *frame_line(struct pool *pool, const struct valgrind_frame *frame)
{
    bool named = strcmp(frame->function, VALGRIND_UNKNOWN) != 0;
    bool in_module = frame->frame && frame->frame->module;
    /* A module is named without its folder, so that the rule holds in another checkout. */
    const char *type = named ? "fun:" : in_module ? "obj:*/" : "obj:";
    const char *name = named ? frame->function : in_module ? frame->frame->module->name : "*";
    int length = plain_length(name, "");
    return pool_format(pool, "   %s%.*s%s\n", type, length, name, name[length] ? "*" : "");
}

const char *valgrind_ready_rule(struct pool *pool, const struct stack *stack, enum leak_kinds kind,
                                size_t depth)
{
    struct valgrind_frames frames;
    valgrind_frames_of(stack, &frames);
    size_t count;
    const struct valgrind_frame *shown = valgrind_frames_shown(&frames, depth, &count);
    const char *site = stack->site && stack->site->symbol ? stack->site->symbol : "a_module";
    const char *text =
        pool_format(pool, "{\n   leak_in_%s\n   Memcheck:Leak\n   match-leak-kinds: %s\n",
                    printable(pool, site), leak_kind_name(kind));
    for (size_t i = 0; i < count; i++)
        text = pool_format(pool, "%s%s", text, frame_line(pool, &shown[i]));
    return pool_format(pool, "%s}", text);
}
