/* JSON values from the model's, for the formats that are written with jansson. */
#ifndef BILGE_REPORT_FORMATS_VALUES_H
#define BILGE_REPORT_FORMATS_VALUES_H

#include "report/model.h"
#include "report/printable.h"

#include <jansson.h>

/* From any bytes. NULL gives NULL, which json_pack's `o*` leaves out. */
static inline json_t *text_value(struct arena *arena, const char *text)
{
    return text ? json_string_nocheck(valid_utf8(arena, text)) : NULL;
}

static inline json_t *number_value(uint64_t number)
{
    return json_integer(number < INT64_MAX ? (json_int_t)number : INT64_MAX);
}

static inline json_t *milliseconds_value(uint64_t nanoseconds)
{
    return json_real((double)nanoseconds / 1e6);
}

static inline json_t *amount_value(struct record_amount amount)
{
    return json_pack("{so so}", "blocks", number_value(amount.blocks), "bytes",
                     number_value(amount.bytes));
}

static inline json_t *texts_value(struct arena *arena, const char *const *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, text_value(arena, texts[i]));
    return array;
}

/* Takes the reference. */
static inline void write_value(FILE *stream, json_t *value)
{
    json_dumpf(value, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(value);
}

#endif
