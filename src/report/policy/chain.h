/* Where a finding comes from, in terms that another build of the program would share: the user's
 * functions, innermost first, up to main. Wrappers such as xmalloc and standard libraries are left
 * out, and recursion is folded. */
#ifndef BILGE_REPORT_POLICY_CHAIN_H
#define BILGE_REPORT_POLICY_CHAIN_H

#include "report/model/model.h"
#include "report/symbols/statements.h"

enum { CHAIN_MAX_NAMES = 40, CHAIN_MAX_NAME = 400 };

/* A name has no blanks. It is "[module]" for a run of frames without symbols, and "main@file.c" for
 * a main whose source is known, since every program has one. That of C++ is a short name. */
struct chain_link {
    const char *name;
    /* Functions between this one and the one before may have left no frame: after a tail call that
     * cannot be followed, or by inlining without debug information. */
    bool may_hide;
    uint32_t plain_hash; /* set by the search for similar chains, which compares many */
};

struct chain {
    struct chain_link *links;
    size_t count;

    /* The rest is known only of a chain that was made from a stack. */
    const struct stack *stack;
    const char *module; /* the name that the first link would have without symbols */
    bool has_lines;
    /* How many links lie below a test that merely reaches the leak, or 0. */
    size_t below_test;
    bool is_kept_below_test; /* else the test may have been handed the block after all */
    /* The first function whose type cannot return the block, if its line is known. */
    const struct place *keeper;
    size_t keeper_index;
    const struct statement *statement; /* at the keeper's line, or NULL */
};

/* Remembers the name of each place. Start with only `pool` and perhaps `as_format_1` set. */
struct chain_namer {
    struct pool *pool;
    bool as_format_1; /* the names that bilge 0.1 would have given */
    struct table *places;
    struct statements *statements;
};

/* The links live in `scratch`, and their names in the namer's pool. There is always one. */
struct chain chain_of_finding(struct chain_namer *namer, struct pool *scratch,
                              const struct group *finding);
struct chain chain_of_stack(struct chain_namer *namer, struct pool *scratch,
                            const struct stack *stack);
struct chain chain_of_program(struct pool *pool, const struct process *process);

/* Stands for one of the keeper's statements in a baseline. */
uint32_t chain_mark(const struct chain *chain, const struct statement *statement);

int chain_compare(const struct chain *a, const struct chain *b);

bool name_is_module(const char *name);
bool name_is_main(const char *name);
bool name_is_test(const char *name);

/* Not every build records a function's scope, its parameters, or the file of a main. */
struct name_parts {
    size_t scope_length;
    const char *plain;
    size_t plain_length;
    const char *suffix; /* the parameters or the file, or "" */
};

struct name_parts name_parts(const char *name);
uint32_t name_plain_hash(const char *name);

#endif
