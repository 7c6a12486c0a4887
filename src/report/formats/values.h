/* JSON values from the model's, for the formats that are written with jansson. */
#ifndef BILGE_REPORT_FORMATS_VALUES_H
#define BILGE_REPORT_FORMATS_VALUES_H

#include "report/model/model.h"
#include "report/support/printable.h"

#include <jansson.h>

/* From any bytes. NULL gives NULL, which json_pack's `o*` leaves out. */
json_t *text_value(struct pool *pool, const char *text);

json_t *texts_value(struct pool *pool, const char *const *texts, size_t count);
json_t *number_value(uint64_t number);
json_t *milliseconds_value(uint64_t nanoseconds);
json_t *amount_value(struct record_amount amount);
json_t *timeline_value(const struct process *process);

/* Moves the members of `more` into the object, and returns that. */
json_t *with(json_t *object, json_t *more);

/* Takes the reference. */
void write_value(FILE *stream, json_t *value);

#endif
