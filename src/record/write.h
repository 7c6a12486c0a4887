/* Writes the framing of a record to any destination. Allocates nothing. Context: anywhere. */
#ifndef BILGE_RECORD_WRITE_H
#define BILGE_RECORD_WRITE_H

#include "record/format.h"

#include <stdbool.h>
#include <stddef.h>

struct record_sink {
    bool (*write)(void *destination, const void *bytes, size_t size);
    void *destination;
    bool failed; /* after which nothing more is written */
    uint64_t checksum;
};

/* One section as it lies in memory. */
struct record_part {
    uint32_t type;
    uint32_t item_size;
    uint64_t count;
    const void *items;
};

#define RECORD_PART(type, items, count)                                                            \
    ((struct record_part){ (type), sizeof *(items), (count), (items) })

/* Continues a checksum over these bytes and the zeros that pad them to a multiple of 8. */
uint64_t record_checksum(uint64_t sum, const void *bytes, size_t size);

void record_write_header(struct record_sink *sink, enum record_purpose purpose);

/* Writes nothing for an empty part. */
void record_write_part(struct record_sink *sink, struct record_part part);

/* Returns whether the whole record was written. */
bool record_write_end(struct record_sink *sink);

#endif
