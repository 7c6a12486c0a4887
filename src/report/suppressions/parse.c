#include "report/suppressions/suppressions.h"

#include "text/glob.h"
#include "text/text.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FRAME_LINES = 1000 };

static const char *const KIND_NAMES[] = { "definite", "indirect", "possible", "reachable" };

/* The errors that Memcheck reports and bilge does not. */
static const char *const OTHER_ERRORS[] = {
    "Addr?",       "Addr??",   "Value?",  "Value??",        "Cond",    "Jump",
    "Overlap",     "Param",    "User",    "CoreMem",        "Mempool", "FishyValue",
    "ReallocZero", "BadAlign", "BadSize", "UnsafeZeroSize",
};

const char *leak_kind_name(enum leak_kinds kind)
{
    return KIND_NAMES[__builtin_ctz(kind)];
}

/* Whether a list with commas starts with `item`. */
static bool starts_with_item(const char *list, const char *item)
{
    const char *end = text_after(list, item);
    return end && (*end == ',' || *end == '\0');
}

static const char *next_item(const char *list)
{
    const char *comma = strchr(list, ',');
    return comma ? comma + 1 : NULL;
}

bool leak_kinds_parse(const char *text, unsigned *kinds)
{
    *kinds = strcmp(text, "all") == 0 ? LEAK_ALL : 0;
    if (*kinds || strcmp(text, "none") == 0)
        return true;
    for (; text; text = next_item(text)) {
        unsigned kind = LEAK_DEFINITE;
        while (kind <= LEAK_ALL && !starts_with_item(text, leak_kind_name(kind)))
            kind <<= 1;
        if (kind > LEAK_ALL)
            return false;
        *kinds |= kind;
    }
    return true;
}

static char *next_line(struct lines *lines)
{
    char *line;
    do
        line = lines_next(lines);
    while (line && *line == '#');
    return line;
}

static bool is_line(const char *line, const char *text)
{
    return line && strcmp(line, text) == 0;
}

static bool names_memcheck(const char *tools)
{
    while (tools && !starts_with_item(tools, "Memcheck"))
        tools = next_item(tools);
    return tools != NULL;
}

static bool is_other_error(const char *kind)
{
    for (size_t i = 0; i < sizeof OTHER_ERRORS / sizeof *OTHER_ERRORS; i++)
        if (glob_matches(OTHER_ERRORS[i], kind))
            return true;
    return false;
}

static bool skip_entry(struct lines *lines)
{
    const char *line;
    do
        line = next_line(lines);
    while (line && !is_line(line, "{") && !is_line(line, "}"));
    return is_line(line, "}") || lines_expected(lines, "'}'", line);
}

static bool parse_source(char *text, struct pattern *pattern)
{
    *pattern = (struct pattern){ PATTERN_SOURCE, text, 0 };
    char *colon = strrchr(text, ':');
    if (!colon)
        return true;
    size_t digits = strspn(colon + 1, "0123456789");
    if (digits == 0 || digits > 9 || colon[1 + digits])
        return false;
    pattern->line = (uint32_t)strtoul(colon + 1, NULL, 10);
    *colon = '\0';
    return true;
}

/* After a wildcard it stays, or "*.part.0" would come to match everything. */
static const char *without_suffix(char *function)
{
    size_t length = symbol_plain_length(function);
    if (length > 0 && length <= strcspn(function, "*?"))
        function[length] = '\0';
    return function;
}

static bool parse_frame(char *line, struct pattern *pattern)
{
    char *colon = strchr(line, ':');
    if (is_line(line, "..."))
        *pattern = (struct pattern){ PATTERN_ANY_FRAMES, "", 0 };
    else if (text_after(line, "fun:"))
        *pattern = (struct pattern){ PATTERN_FUNCTION, without_suffix(colon + 1), 0 };
    else if (text_after(line, "obj:"))
        *pattern = (struct pattern){ PATTERN_OBJECT, colon + 1, 0 };
    else
        return text_after(line, "src:") && parse_source(colon + 1, pattern);
    return true;
}

static bool is_frame(const char *line)
{
    return text_after(line, "fun:") || text_after(line, "obj:") || text_after(line, "src:");
}

/* What follows "Memcheck:Leak" or "Memcheck:Free". */
static bool parse_leak(struct suppressions *set, struct lines *lines, struct suppression *rule)
{
    char *line = next_line(lines);
    const char *kinds = line ? text_after(line, "match-leak-kinds:") : NULL;
    if (kinds) {
        if (!leak_kinds_parse(kinds + strspn(kinds, " \t"), &rule->kinds))
            return lines_expected(lines,
                                  "all, none, or some of definite,indirect,possible,"
                                  "reachable without spaces",
                                  line);
        line = next_line(lines);
    }
    bool names_a_frame = false;
    for (; !is_line(line, "}"); line = next_line(lines)) {
        struct pattern pattern;
        if (!line || !parse_frame(line, &pattern))
            return lines_expected(lines, "fun:NAME, obj:PATH, src:FILE[:LINE], ... or '}'", line);
        if (rule->pattern_count == MAX_FRAME_LINES)
            return lines_expected(lines, "'}' after 1000 frames", line);
        if (names_a_frame && set->view.callers && rule->pattern_count >= set->view.callers)
            continue;
        names_a_frame |= pattern.type != PATTERN_ANY_FRAMES;
        POOL_APPEND(set->pool, rule->patterns, rule->pattern_count) = pattern;
    }
    return names_a_frame || lines_expected(lines, "at least one fun:, obj: or src: line", line);
}

/* What follows "{". Leaves `rule` without patterns if the entry is about some other error. */
static bool parse_entry(struct suppressions *set, struct lines *lines, struct suppression *rule)
{
    rule->syntax = SYNTAX_VALGRIND;
    rule->name = next_line(lines);
    rule->name_line = lines->number;
    if (!rule->name || is_line(rule->name, "}"))
        return lines_expected(lines, "the name of the entry", rule->name);

    char *line = next_line(lines);
    const char *colon = line ? strchr(line, ':') : NULL;
    if (!colon || strpbrk(line, " \t") || is_frame(line))
        return lines_expected(lines, "a name, then TOOL:KIND, such as Memcheck:Leak", line);
    const char *tools = pool_copy(set->pool, line, (size_t)(colon - line));
    if (!names_memcheck(tools) || is_other_error(colon + 1))
        return skip_entry(lines);
    if (is_line(colon + 1, "Free"))
        rule->kinds = BAD_FREE;
    else if (!is_line(colon + 1, "Leak"))
        return lines_expected(lines, "a kind that Memcheck knows, such as Memcheck:Leak", line);
    return parse_leak(set, lines, rule);
}

bool suppressions_parse(struct suppressions *set, struct lines *lines)
{
    for (const char *line; (line = next_line(lines));) {
        struct suppression rule = {
            .name = line, .file = lines->name, .line = lines->number, .kinds = LEAK_ALL
        };
        const char *text = text_after(line, LSAN_RULE_PREFIX);
        if (text)
            POOL_APPEND(set->pool, rule.patterns, rule.pattern_count) =
                (struct pattern){ PATTERN_LSAN, text, 0 };
        else if (!is_line(line, "{"))
            return lines_expected(lines, "leak:PATTERN, or the '{' of a Valgrind entry", line);
        else if (!parse_entry(set, lines, &rule))
            return false;
        set->has_valgrind_rules |= rule.pattern_count && rule.syntax == SYNTAX_VALGRIND;
        if (rule.pattern_count)
            POOL_APPEND(set->pool, set->rules, set->count) = rule;
    }
    return true;
}
