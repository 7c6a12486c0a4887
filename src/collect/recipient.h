/* Whoever gets the collector's records. This is its only way to call the layers above it.
 * Context: a worker, in which only standard error is open; but see publish_bare_failure. */
#ifndef BILGE_COLLECT_RECIPIENT_H
#define BILGE_COLLECT_RECIPIENT_H

#include "record/write.h"

struct delivery {
    enum record_purpose purpose;
    enum record_ending ending;
    uint32_t status;
    /* Everything but the process, its command and its own rules. */
    const struct record_part *parts;
    size_t part_count;
    bool clean;            /* nothing lost and no note; descriptors may be open */
    bool names_users_code; /* so its files should last until the symbols have been read */
    uint8_t *reply;
    size_t reply_size;
};

struct recipient {
    bool (*deliver)(const struct delivery *delivery);
    void (*expect_last_check)(void); /* before its marking, which may be slow */
};

#endif
