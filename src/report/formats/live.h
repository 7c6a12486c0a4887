/* The live heap's part of each format. */
#ifndef BILGE_REPORT_FORMATS_LIVE_H
#define BILGE_REPORT_FORMATS_LIVE_H

#include "report/formats/text.h"
#include "report/live/view.h"

#include <jansson.h>

/* Of each process that was profiled. */
void text_live_heaps(FILE *stream, const struct digest *digest, struct text_style style);

/* One screen of growth, cut to this many rows and columns. */
void text_watch_table(FILE *stream, const struct digest *digest, size_t rows, size_t columns);

/* How the JSON report writes a stack and its site. */
struct stack_writer {
    json_t *(*stack)(void *context, const struct stack *stack);
    json_t *(*site)(struct pool *pool, const struct stack *stack);
    void *context;
};

/* Members for the process's object; none if it was not profiled. */
json_t *live_value(const struct digest *digest, const struct process *process,
                   const struct stack_writer *writer);

/* NULL for no path. */
json_t *held_by_value(const struct digest *digest, const struct path *path,
                      const struct stack_writer *writer);

json_t *generations_value(const uint64_t generations[RECORD_GENERATIONS]);

#endif
