/* The lines of a hand-edited file, whichever system saved it. */
#ifndef BILGE_REPORT_RULES_LINES_H
#define BILGE_REPORT_RULES_LINES_H

#include "report/arena.h"
#include "report/failure.h"

enum { LINES_MAX_FILE = 16 << 20, LINES_MAX_LENGTH = 16384 };

struct lines {
    struct arena *arena;
    struct failure *failure;
    const char *name;
    char *rest;
    size_t number; /* of the line last returned */
};

/* Copies the text into the arena. Refuses what is not text, and overlong lines. */
bool lines_open(struct lines *lines, struct arena *arena, const char *name, const char *text,
                size_t size, struct failure *failure);
bool lines_open_file(struct lines *lines, struct arena *arena, const char *path,
                     struct failure *failure);

/* The next line that is not blank, without the blanks around it, or NULL. */
char *lines_next(struct lines *lines);

/* Fails with the file, the line's number and, unless it is NULL, the start of what was found. */
bool lines_expected(const struct lines *lines, const char *expected, const char *found);

#endif
