/* The lines of a hand-edited file, whichever system saved it. */
#ifndef BILGE_REPORT_SUPPORT_LINES_H
#define BILGE_REPORT_SUPPORT_LINES_H

#include "report/support/failure.h"
#include "report/support/pool.h"

enum { LINES_MAX_FILE = 16 << 20, LINES_MAX_LENGTH = 16384 };

struct lines {
    struct pool *pool;
    struct failure *failure;
    const char *name;
    char *rest;
    size_t number; /* of the line last returned */
};

/* Copies the text into the pool. Refuses what is not text, and overlong lines. */
bool lines_open(struct lines *lines, struct pool *pool, const char *name, const char *text,
                size_t size, struct failure *failure);
bool lines_open_file(struct lines *lines, struct pool *pool, const char *path,
                     struct failure *failure);

/* The next line that is not blank, without the blanks around it, or NULL. */
char *lines_next(struct lines *lines);

/* Fails with the file, the line's number and, unless it is NULL, the start of what was found. */
bool lines_expected(const struct lines *lines, const char *expected, const char *found);

#endif
