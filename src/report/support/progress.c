#include "report/support/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_DELAY_MS = 1000 };

/* There is one terminal, so there is one line. */
static long next_update_ms;
static bool visible;

bool is_capable_terminal(FILE *stream)
{
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void progress_show(const char *activity, size_t done, size_t total)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    long now_ms = time.tv_sec * 1000 + time.tv_nsec / 1000000;
    if (next_update_ms == 0)
        next_update_ms = now_ms + FIRST_DELAY_MS;
    if (now_ms < next_update_ms)
        return;
    next_update_ms = now_ms + PROGRESS_REFRESH_MS;
    if (!is_capable_terminal(stderr))
        return;
    visible = true;
    if (total > 0)
        fprintf(stderr, "\r\033[Kbilge: %s, %zu%%", activity, 100 * done / total);
    else
        fprintf(stderr, "\r\033[Kbilge: %s", activity);
}

void progress_end(void)
{
    if (visible)
        fputs("\r\033[K", stderr);
    visible = false;
    next_update_ms = 0;
}
