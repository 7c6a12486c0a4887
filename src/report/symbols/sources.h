/* Source files: their real paths, and their lines. */
#ifndef BILGE_REPORT_SYMBOLS_SOURCES_H
#define BILGE_REPORT_SYMBOLS_SOURCES_H

#include "report/support/pool.h"

#include <stdint.h>
#include <time.h>

struct sources;

struct sources *sources_new(struct pool *pool);

/* The path of a file that was compiled in `folder`, which may be NULL. */
const char *sources_path(struct sources *sources, const char *folder, const char *file);

/* Each runs to a newline or a NUL. A file edited since `built` gives none: they may have moved. */
const char *const *sources_lines(struct sources *sources, const char *path, time_t built,
                                 size_t *count);

/* One of those, or NULL if it is blank. */
const char *sources_line(struct sources *sources, const char *path, uint32_t line, time_t built);

/* A line as reports show it: without its indentation, and cut if it is long. */
const char *source_quotation(struct pool *pool, const char *line);

#endif
