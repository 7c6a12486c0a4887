#include "record/write.h"

#include <string.h>

/* Each step is one to one, so a change within any one word changes the result. */
static uint64_t add_word(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0x9e3779b97f4a7c15;
    return sum ^ sum >> 32;
}

uint64_t record_checksum(uint64_t sum, const void *bytes, size_t size)
{
    const char *at = bytes;
    uint64_t word;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        sum = add_word(sum, word);
    }
    if (size == 0)
        return sum;
    word = 0;
    memcpy(&word, at, size);
    return add_word(sum, word);
}

static void emit(struct record_sink *sink, const void *bytes, size_t size)
{
    if (size > 0 && !sink->failed)
        sink->failed = !sink->write(sink->destination, bytes, size);
}

static void put(struct record_sink *sink, const void *bytes, size_t size)
{
    static const char padding[8];
    sink->checksum = record_checksum(sink->checksum, bytes, size);
    emit(sink, bytes, size);
    emit(sink, padding, -size % sizeof padding);
}

void record_write_header(struct record_sink *sink, enum record_purpose purpose)
{
    struct record_header header = { RECORD_MAGIC, RECORD_VERSION, purpose };
    put(sink, &header, sizeof header);
}

void record_write_part(struct record_sink *sink, struct record_part part)
{
    if (part.count == 0)
        return;
    struct record_section section = { part.type, part.item_size, part.count };
    put(sink, &section, sizeof section);
    put(sink, part.items, part.item_size * part.count);
}

bool record_write_end(struct record_sink *sink)
{
    struct record_section end = { .type = RECORD_END };
    end.count = record_checksum(sink->checksum, &end, offsetof(struct record_section, count));
    emit(sink, &end, sizeof end);
    return !sink->failed;
}
