/* Writes a report, in the format that a file's extension picks. */
#ifndef BILGE_REPORT_FORMATS_OUTPUT_H
#define BILGE_REPORT_FORMATS_OUTPUT_H

#include "report/model/model.h"
#include "report/support/failure.h"

#include <stdio.h>

/* For use before the program starts: the extension is known, and the file could be written.
 * Leaves nothing behind. */
bool output_check(const char *pattern, struct failure *failure);

/* Expands %p, %e, %t and %% for a process, which may be NULL. Any other % stands for itself. */
char *output_expand(struct pool *pool, const char *pattern, const struct process *process);

/* Expands the pattern for the first process, and replaces that file atomically. */
bool report_write(struct report *report, const char *pattern, struct failure *failure);

/* Text, in colour if the stream is a terminal. Returns whether all of it was written. */
bool report_print(struct report *report, FILE *stream);

#endif
