/* Where a leak comes from, in terms that another build of the program would share. */
#ifndef BILGE_REPORT_POLICY_SITE_H
#define BILGE_REPORT_POLICY_SITE_H

#include "report/model/model.h"

enum {
    SITE_KEY_NAMES = 3, /* tell sites apart */
    SITE_NAMES = 6,     /* the rest help to know a site again when the optimiser drops frames */
};

/* The user's own functions, innermost first, from past the allocation wrappers up to main. A name
 * has no blanks. It is "[module]" for a run of frames without symbols, and "main@file.c" for a main
 * whose source is known, since every program has one. */
struct site {
    const char *names[SITE_NAMES];
    enum signature signatures[SITE_NAMES];
    size_t count;
    const char *module; /* the name that the first would have without symbols */
};

/* Remembers what it has worked out for each place. Start with only `report` set. */
struct site_namer {
    struct report *report;
    struct table *places;
};

/* Has no names if the stack has no frame of the user's. */
struct site site_of(struct site_namer *namer, const struct stack *stack);

int site_compare(const struct site *a, const struct site *b);

/* A table's slot for a number and the first SITE_KEY_NAMES of some names. */
void **names_slot(struct table *table, uint64_t tag, const char *const *names, size_t count);

bool name_is_module(const char *name);
bool name_is_main(const char *name);

/* Without the file of a main, or the class and namespace, which not every build records. */
const char *name_plain(const char *name);

/* Whether it is main, or named as test cases are. */
bool name_is_test(const char *name);

#endif
