/* Letting lost pages go for good, once the process holds more than it could natively have had.
 * A dropped chunk is unmapped, so a touch is a fault and never reads wrong bytes. For that reason
 * it needs no stop: a write that slips in before can never be read back.
 * Context: a worker of the holder of the collector lock, inside arena_try. */
#ifndef BILGE_SPILL_DROP_H
#define BILGE_SPILL_DROP_H

#include "spill/pages.h"

struct drop {
    /* What is wanted: less in all, of which some must be memory. */
    size_t total_bytes, resident_bytes;
    struct notice_terms notice;
    /* What was done, of this process's own blocks. */
    struct record_amount dropped, were_spilled;
    size_t chunks;
};

/* Drops the oldest chunks that hold nothing in use, have not been touched, and have no block from a
 * site with hidden pointers. */
void drop_oldest(struct drop *drop, struct arena *scratch);

#endif
