#include "report/suppressions/suppressions.h"

#include "report/suppressions/rule_index.h"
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
        offer_to_lsan(search, frame->module ? frame->module->path : NULL);
        if (!frame->module || frame->module->was_unloaded)
            offer_to_lsan(search, "<unknown module>");
        for (size_t j = 0; j < frame->place_count; j++) {
            offer_to_lsan(search, frame->places[j].function);
            offer_to_lsan(search, frame->places[j].file);
        }
    }
}

static bool matches_any(const char *pattern, const char *const *subjects)
{
    while (*subjects && !glob_matches(pattern, *subjects))
        subjects++;
    return *subjects != NULL;
}

static bool frame_matches(const struct pattern *pattern, const struct valgrind_frame *frame)
{
    if (pattern->type == PATTERN_SOURCE)
        return (!pattern->line || pattern->line == frame->line) &&
               glob_matches(pattern->text, frame->source);
    return matches_any(pattern->text,
                       pattern->type == PATTERN_OBJECT ? frame->paths : frame->names);
}

/* The first line is tied to the first frame; frames beyond the last line are free. `reached[i]`
 * says whether the lines so far can have taken just the frames before the i-th. */
static bool entry_matches(const struct suppression *rule, const struct valgrind_frames *frames)
{
    bool reached[VALGRIND_MAX_FRAMES + 1] = { true };
    for (const struct pattern *p = rule->patterns; p < rule->patterns + rule->pattern_count; p++) {
        bool is_dots = p->type == PATTERN_ANY_FRAMES, goes_on = false;
        for (size_t i = 0; i < frames->count; i++)
            reached[i + 1] |= reached[i] && (is_dots || frames->items[i].is_optional);
        if (is_dots)
            continue;
        for (size_t i = frames->count; i-- > 0;)
            goes_on |= reached[i + 1] = reached[i] && frame_matches(p, &frames->items[i]);
        reached[0] = false;
        if (!goes_on)
            return false;
    }
    return true;
}

static void offer_to_valgrind(struct search *search, enum pattern_type type, const char *subject)
{
    const struct rule_list *item = rule_index_find(search->index, type, subject);
    for (; item; item = item->next)
        if (is_candidate(search, item->rule) && entry_matches(item->rule, &search->frames))
            search->first = item->rule;
}

static void search_valgrind_rules(struct search *search, const struct valgrind_view *view)
{
    valgrind_frames_of(search->stack, view, &search->frames);
    for (size_t i = 0; i < search->frames.count; i++) {
        const struct valgrind_frame *frame = &search->frames.items[i];
        for (const char *const *name = frame->names; *name; name++)
            offer_to_valgrind(search, PATTERN_FUNCTION, *name);
        for (const char *const *path = frame->paths; *path; path++)
            offer_to_valgrind(search, PATTERN_OBJECT, *path);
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
    if (set->has_valgrind_rules)
        search_valgrind_rules(&search, &set->view);
    return search.first;
}
