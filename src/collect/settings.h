/* What the runtime tells the collector, once, at start. */
#ifndef BILGE_COLLECT_SETTINGS_H
#define BILGE_COLLECT_SETTINGS_H

#include "record/write.h"

struct delivery {
    enum record_purpose purpose;
    enum record_ending ending;
    uint32_t status;
    /* Everything but the process, its command and its own rules. */
    const struct record_part *parts;
    size_t part_count;
    bool clean; /* nothing lost and no note */
    uint8_t *reply;
    size_t reply_size;
};

struct collector_settings {
    enum record_mode mode;
    bool paced;     /* growth of the heap starts collections */
    bool uncovered; /* reclaiming was asked for, but not for this program */
    bool has_rules;
    bool show_contents;
    bool quarantine, close_streams;
    size_t threshold; /* 0 to adapt */
    size_t max_heap;  /* 0 for none */
    /* Context: a worker, in which only standard error is open. */
    bool (*deliver)(const struct delivery *delivery);
};

extern struct collector_settings collector_settings;

static inline bool collections_free_memory(void)
{
    return collector_settings.mode == RECORD_RECLAIMING || collector_settings.quarantine;
}

#endif
