/* A few chunks on their way to disk, or back: chosen, copied and written while the program runs,
 * and exchanged in one stop. Context: a worker with descriptors of its own, inside arena_try. */
#ifndef BILGE_SPILL_BATCH_H
#define BILGE_SPILL_BATCH_H

#include "heap/lanes.h"
#include "os/pagemap.h"
#include "spill/exchange.h"
#include "world/world.h"

enum { BATCH_MOST = 8 };

enum batch_purpose {
    BATCH_LOST,    /* pages with nothing in use leave memory */
    BATCH_COLD,    /* so do the others, but for those that are being written */
    BATCH_RESTORE, /* all come back, and the file is let go */
};

struct transit {
    struct exchange exchange;
    struct held_slots hold;
    struct page_set lost, laid_out;
    size_t gain; /* in pages of memory */
    bool done;
};

struct batch {
    enum batch_purpose purpose;
    struct arena *arena;
    struct exchanger exchanger;
    struct transit *transits; /* their images serve one batch after another */
    size_t count, capacity;
    const char *failure; /* static: why the disk or the kernel would not do, and what would help */
    const char *hazard;  /* the same for a chunk that had to be left out */
};

/* False, with `failure` set, if nothing can be exchanged. */
bool batch_open(struct batch *batch, size_t capacity, struct arena *arena);

/* Adds a chunk, if enough of it would leave. With the collector lock, after its use was noticed. */
bool batch_add(struct batch *batch, size_t index, struct pagemap *pagemap);

/* The same for some pages of one chunk, or all, that are to come back. */
void batch_add_to_restore(struct batch *batch, struct range part, struct pagemap *pagemap);

/* Prepares each chunk's new mapping, on `scratch`. It may wait for the disk, so no lock is held. */
void batch_write(struct batch *batch, uint64_t held_bytes, struct arena *scratch);

/* With the collector lock, and the world stopped. */
void batch_commit(struct batch *batch, const struct world *world, struct arena *scratch);

struct batch_result {
    size_t chunks, freed_bytes;
    struct record_amount spilled;
};

/* Empties the batch, whatever became of it. With the collector lock; it is never abandoned. */
struct batch_result batch_finish(struct batch *batch, bool credits_ledger);

#endif
