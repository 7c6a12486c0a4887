/* Suppressions in LeakSanitizer's and Valgrind's syntax, each matched as its own tool would. */
#ifndef BILGE_REPORT_SUPPRESSIONS_SUPPRESSIONS_H
#define BILGE_REPORT_SUPPRESSIONS_SUPPRESSIONS_H

#include "report/support/lines.h"
#include "report/suppressions/valgrind_frames.h"

#define LSAN_RULE_PREFIX "leak:"

/* Valgrind's kinds of leak, as a set. */
enum leak_kinds {
    LEAK_DEFINITE = 1 << 0,
    LEAK_INDIRECT = 1 << 1,
    LEAK_POSSIBLE = 1 << 2,
    LEAK_REACHABLE = 1 << 3,
    LEAK_ALL = (1 << 4) - 1,
    BAD_FREE = 1 << 4, /* only a Memcheck:Free entry covers it */
};

/* "all", "none", or a list such as "definite,possible". */
bool leak_kinds_parse(const char *text, unsigned *kinds);
const char *leak_kind_name(enum leak_kinds kind);

enum suppression_syntax { SYNTAX_LSAN, SYNTAX_VALGRIND };

enum pattern_type {
    PATTERN_LSAN,
    PATTERN_FUNCTION,
    PATTERN_OBJECT,
    PATTERN_SOURCE,
    PATTERN_ANY_FRAMES,
};

struct pattern {
    enum pattern_type type;
    const char *text;
    uint32_t line; /* of a PATTERN_SOURCE, or 0 */
};

struct suppression {
    enum suppression_syntax syntax;
    const char *name; /* LeakSanitizer's whole line, or the name of Valgrind's entry */
    const char *file;
    size_t line, name_line;
    unsigned kinds;
    struct pattern *patterns;
    size_t pattern_count;
    bool used;
};

/* Start with only `pool` and perhaps `view` set. Parse everything before matching. */
struct suppressions {
    struct pool *pool;
    struct valgrind_view view; /* Valgrind's entries keep only as many lines as it has callers */
    bool has_valgrind_rules;
    struct suppression *rules;
    size_t count;
    struct rule_index *index;
};

/* Adds a file's rules. One file may hold both syntaxes. */
bool suppressions_parse(struct suppressions *set, struct lines *lines);

/* The first rule that covers a leak of one of `kinds` from a stack with symbols, or NULL. */
struct suppression *suppressions_match(struct suppressions *set, const struct stack *stack,
                                       unsigned kinds);

bool lsan_pattern_matches(const char *pattern, const char *subject);

enum { VALGRIND_RULE_INDENT = 3 };

/* A rule that covers the stack. */
const char *lsan_ready_rule(struct pool *pool, const struct stack *stack);
const char *valgrind_ready_rule(struct pool *pool, const struct stack *stack, unsigned kinds,
                                const struct valgrind_view *view);

/* Valgrind may call any member of a cycle the one that is definitely lost, so each gets a rule. */
const char *valgrind_ready_rules(struct report *report, const struct group *group,
                                 enum leak_kinds kind, const struct valgrind_view *view);

#endif
