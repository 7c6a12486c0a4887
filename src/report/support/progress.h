/* One line on standard error, if that is a terminal, for work that has taken over a second. */
#ifndef BILGE_REPORT_SUPPORT_PROGRESS_H
#define BILGE_REPORT_SUPPORT_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum { PROGRESS_REFRESH_MS = 100 };

/* Whether the stream is a terminal that takes escape sequences. */
bool is_capable_terminal(FILE *stream);

/* Cheap enough to call for each item. The first call starts the clock. `total` may be 0. */
void progress_show(const char *activity, size_t done, size_t total);

/* Erases the line and stops the clock. */
void progress_end(void);

#endif
