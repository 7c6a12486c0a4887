/* Reads a record in memory, trusting none of it. Allocates nothing. Context: anywhere. */
#ifndef BILGE_REPORT_LOAD_READ_H
#define BILGE_REPORT_LOAD_READ_H

#include "record/format.h"
#include "record/write.h"
#include "report/model/saved.h"

#include <stdbool.h>
#include <stddef.h>

#define RECORD_MAX_SIZE ((size_t)2 << 30)

enum { RECORD_PARTS = RECORD_SECTION_TYPES + SAVED_END - RECORD_FIRST_SAVED_SECTION };

/* Points into the bytes that it was read from. */
struct record {
    uint32_t version;
    enum record_purpose purpose;
    size_t size; /* another record may follow */
    struct record_part parts[RECORD_PARTS];
};

/* Returns NULL, or what is wrong, as a phrase such as "the record is cut short". After success
 * every index, string offset and enumeration in the record is in range. */
const char *record_read(struct record *record, const void *bytes, size_t size);

/* Numbers the known types from 0, and gives RECORD_PARTS for the others. */
size_t record_part_index(uint32_t type);

size_t record_count(const struct record *record, uint32_t type);

/* The bytes of a section of char. */
const char *record_bytes(const struct record *record, uint32_t type);

const char *record_string(const struct record *record, uint32_t offset);

/* Copies one item, with zero for the fields, or the whole item, that the record lacks. */
void *record_item(const struct record *record, uint32_t type, size_t index, void *item,
                  size_t size);

/* struct record_process process = RECORD_ITEM(record, RECORD_PROCESS, record_process, 0); */
#define RECORD_ITEM(record, type, tag, index)                                                      \
    (*(struct tag *)record_item((record), (type), (index), &(struct tag){ 0 }, sizeof(struct tag)))

#endif
