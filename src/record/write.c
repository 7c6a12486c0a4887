#include "record/write.h"

static void put(struct record_sink *sink, const void *bytes, size_t size)
{
    if (size > 0 && !sink->failed)
        sink->failed = !sink->write(sink->destination, bytes, size);
}

void record_write_header(struct record_sink *sink, enum record_purpose purpose)
{
    struct record_header header = { RECORD_MAGIC, RECORD_VERSION, purpose };
    put(sink, &header, sizeof header);
}

void record_write_part(struct record_sink *sink, struct record_part part)
{
    static const char padding[8];
    if (part.count == 0)
        return;
    struct record_section section = { part.type, part.item_size, part.count };
    size_t size = part.item_size * part.count;
    put(sink, &section, sizeof section);
    put(sink, part.items, size);
    put(sink, padding, -size % sizeof padding);
}

bool record_write_end(struct record_sink *sink)
{
    struct record_section end = { .type = RECORD_END };
    put(sink, &end, sizeof end);
    return !sink->failed;
}
