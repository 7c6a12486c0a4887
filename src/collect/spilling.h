/* When pages leave memory: lost ones after each collection, cold ones under pressure, and the
 * oldest lost ones for good past the process's limit. Context: as each call says. */
#ifndef BILGE_COLLECT_SPILLING_H
#define BILGE_COLLECT_SPILLING_H

#include "base/range.h"
#include "collect/pace.h"

/* Whether the resident heap needs a look, and whether allocation must wait for it.
 * Context: anywhere, like the next four. */
enum pace_advice spilling_advise(void);

/* Allocation has waited long enough. */
void spilling_waive_limit(void);

/* There is no background thread to spill with. */
void spilling_give_up(void);

/* Whether there may be work even if the program allocates nothing. */
bool spilling_wants_watch(void);

/* Whether blocks that are in use are on disk, which makes marking dear. */
bool spilling_has_cold_pages(void);

/* Blocks have been written off. Context: the holder of the collector lock, like the next. */
void spilling_note_losses(void);

/* Finds the pages that have been touched while away. Before the heap is examined, the program did
 * that; afterwards, it was bilge. */
void spilling_notice_use(bool by_program);

/* Does what is due, and ends early once `must_end` is set. Context: the background thread. */
void spilling_run(const _Atomic uint32_t *must_end);

/* Has the report say so, if lost pages may be the cause. Context: a thread of the program. */
void spilling_note_failed_allocation(void);

/* Runs `touch`, which brings pages back with no pointer to them, so that no site is blamed.
 * Context: a thread of the program. */
void spilling_excuse_use(void (*touch)(void *), void *argument);

/* Makes plain memory again of a range, whose chunks are managed. It may fail.
 * Context: a thread of the program, while the background thread has stepped aside. */
void spilling_restore(struct range range);

#endif
