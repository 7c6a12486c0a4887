#include "report/suppressions/suppressions.h"

#include "report/suppressions/rule_index.h"
#include "report/suppressions/valgrind_frames.h"
#include "text/glob.h"

#include <string.h>

bool lsan_pattern_matches(const char *pattern, const char *subject)
{
    if (!*subject)
        return false;
    bool at_start = *pattern == '^', after_star = false;
    pattern += at_start;
    while (*pattern && *pattern != '$') {
        size_t length = strcspn(pattern, "*$");
        after_star = length == 0;
        if (!after_star) {
            /* A piece binds to its first occurrence, and is never tried further on. */
            const char *found = memmem(subject, strlen(subject), pattern, length);
            if (!found || (at_start && found != subject))
                return false;
            subject = found + length;
        }
        pattern += after_star ? 1 : length;
        at_start = false;
    }
    return *pattern != '$' || after_star || !*subject;
}

struct search {
    struct rule_index *index;
    const struct stack *stack;
    unsigned kinds;
    struct valgrind_frames frames;
    struct suppression *first;
};

static bool is_candidate(const struct search *search, const struct suppression *rule)
{
    return (rule->kinds & search->kinds) && (!search->first || rule < search->first);
}

static void offer_to_lsan(struct search *search, const char *subject)
{
    if (!subject)
        return;
    const struct rule_list *item = rule_index_find(search->index, PATTERN_LSAN, subject);
    for (; item; item = item->next)
        if (is_candidate(search, item->rule))
            search->first = item->rule;
}

static void search_lsan_rules(struct search *search)
{
    const struct stack *stack = search->stack;
    offer_to_lsan(search, allocator_name(stack->allocator));
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct frame *frame = stack->frames[i];
        offer_to_lsan(search, frame->module ? frame->module->path : "<unknown module>");
        for (size_t j = 0; j < frame->place_count; j++) {
            offer_to_lsan(search, frame->places[j].function);
            offer_to_lsan(search, frame->places[j].file);
        }
    }
}

static bool frame_matches(const struct pattern *pattern, const struct valgrind_frame *frame)
{
    if (pattern->type == PATTERN_OBJECT)
        return glob_matches(pattern->text, frame->object);
    if (pattern->type == PATTERN_SOURCE)
        return (!pattern->line || pattern->line == frame->line) &&
               glob_matches(pattern->text, frame->source);
    return glob_matches(pattern->text, frame->function) ||
           (frame->alias && glob_matches(pattern->text, frame->alias));
}

/* The first line is tied to the first frame; frames beyond the last line are free. */
static bool entry_matches(const struct suppression *rule, const struct valgrind_frame *frames,
                          size_t count)
{
    size_t line = 0, frame = 0, after_dots = 0, dots_end = 0;
    while (line < rule->pattern_count) {
        if (rule->patterns[line].type == PATTERN_ANY_FRAMES) {
            after_dots = ++line;
            dots_end = frame;
        } else if (frame < count && frame_matches(&rule->patterns[line], &frames[frame])) {
            line++;
            frame++;
        } else if (frame < count && after_dots) {
            line = after_dots;
            frame = ++dots_end;
        } else {
            return false;
        }
    }
    return true;
}

static void offer_to_valgrind(struct search *search, enum pattern_type type, const char *subject)
{
    if (!subject)
        return;
    const struct valgrind_frame *frames = search->frames.items;
    size_t count = search->frames.count, optional = search->frames.optional;
    const struct rule_list *item = rule_index_find(search->index, type, subject);
    for (; item; item = item->next)
        for (size_t skip = 0; skip <= optional && is_candidate(search, item->rule); skip++)
            if (entry_matches(item->rule, frames + skip, count - skip))
                search->first = item->rule;
}

static void search_valgrind_rules(struct search *search)
{
    valgrind_frames_of(search->stack, &search->frames);
    for (size_t i = 0; i < search->frames.count; i++) {
        const struct valgrind_frame *frame = &search->frames.items[i];
        offer_to_valgrind(search, PATTERN_FUNCTION, frame->function);
        offer_to_valgrind(search, PATTERN_FUNCTION, frame->alias);
        offer_to_valgrind(search, PATTERN_OBJECT, frame->object);
        offer_to_valgrind(search, PATTERN_SOURCE, frame->source);
    }
}

struct suppression *suppressions_match(struct suppressions *set, const struct stack *stack,
                                       unsigned kinds)
{
    if (!set->index)
        set->index = rule_index_new(set);
    struct search search;
    search.index = set->index;
    search.stack = stack;
    search.kinds = kinds;
    search.first = NULL;
    search_lsan_rules(&search);
    search_valgrind_rules(&search);
    return search.first;
}
