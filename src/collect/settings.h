/* What the collector is told, once, at start. Context: anywhere. */
#ifndef BILGE_COLLECT_SETTINGS_H
#define BILGE_COLLECT_SETTINGS_H

#include "collect/recipient.h"

struct collector_settings {
    enum record_mode mode;
    bool paced;     /* growth of the heap starts collections */
    bool uncovered; /* reclaiming was asked for, but not for this program */
    bool spills;    /* lost and cold pages go to disk; otherwise lost blocks are freed */
    bool has_rules;
    bool show_contents;
    bool quarantine, close_streams;
    size_t threshold; /* 0 to adapt */
    size_t max_heap;  /* 0 for none */
    const struct recipient *recipient;
};

extern struct collector_settings collector_settings;

static inline bool collections_free_memory(void)
{
    return collector_settings.mode == RECORD_RECLAIMING || collector_settings.spills ||
           collector_settings.quarantine;
}

#endif
