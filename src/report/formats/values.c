#include "report/formats/values.h"

json_t *text_value(struct pool *pool, const char *text)
{
    return text ? json_string_nocheck(valid_utf8(pool, text)) : NULL;
}

json_t *number_value(uint64_t number)
{
    return json_integer(number < INT64_MAX ? (json_int_t)number : INT64_MAX);
}

json_t *milliseconds_value(uint64_t nanoseconds)
{
    return json_real((double)nanoseconds / 1e6);
}

json_t *amount_value(struct record_amount amount)
{
    return json_pack("{so so}", "blocks", number_value(amount.blocks), "bytes",
                     number_value(amount.bytes));
}

json_t *texts_value(struct pool *pool, const char *const *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, text_value(pool, texts[i]));
    return array;
}

json_t *with(json_t *object, json_t *more)
{
    json_object_update_new(object, more);
    return object;
}

json_t *timeline_value(const struct process *process)
{
    json_t *array = json_array();
    for (size_t i = 0; i < process->moment_count; i++) {
        const struct record_moment *moment = &process->timeline[i];
        json_array_append_new(
            array, json_pack("{so so so so so}", "ms", milliseconds_value(moment->since_start_ns),
                             "live_bytes", number_value(moment->live_bytes), "lost_bytes",
                             number_value(moment->lost_bytes), "reclaimed_bytes",
                             number_value(moment->reclaimed_bytes), "pause_ms",
                             milliseconds_value(moment->pause_ns)));
    }
    return array;
}

void write_value(FILE *stream, json_t *value)
{
    json_dumpf(value, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(value);
}
