/* One worker's way round the heap, a batch at a time. The caller decides when, and takes the
 * collector lock. Context: inside pass_run, unless a call says otherwise. */
#ifndef BILGE_SPILL_PASS_H
#define BILGE_SPILL_PASS_H

#include "spill/batch.h"
#include "spill/footprint.h"

struct pass {
    /* Given by the caller. */
    bool is_dry_run;
    void (*note_pause)(uint64_t pause_ns);
    uint32_t round;    /* of spilling, since the process began */
    size_t next, left; /* of the chunks to look at */

    struct arena arena, scratch;
    struct pagemap pagemap;
    struct batch batch;
    struct world world;
    struct footprint footprint;
};

/* Runs `job` inside arena_try. False if it cannot, for want of descriptors of its own.
 * Context: a new worker. */
bool pass_run(struct pass *pass, void (*job)(void *), void *argument);

/* The steps of a batch. Those that take `void *` go inside an arena_try of their own. All but the
 * second need the collector lock; that one may wait for the disk. */
void pass_choose(void *pass);
void pass_write(void *pass);
void pass_commit(struct pass *pass);

struct pass_result {
    struct record_amount spilled;
    const char *hazard; /* that keeps a chunk in memory time after time */
};

struct pass_result pass_finish(struct pass *pass);

/* Has the kernel take back cold pages that were only read. With the collector lock. */
void pass_release_clean_pages(void *pass);

/* Context: anywhere. */
struct notice_terms pass_notice_terms(const struct pass *pass, bool by_program);

#endif
