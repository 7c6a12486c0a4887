/* Under --quarantine a freed block becomes a zombie: it keeps its contents, and is not reused until
 * a collection finds no pointer to it. Context: as each call says. */
#ifndef BILGE_RECLAIM_QUARANTINE_H
#define BILGE_RECLAIM_QUARANTINE_H

#include "leak/census.h"

/* Has new blocks freed by the slow path. Context: the constructor. */
void quarantine_start(void);

/* Before its tag says that it is a zombie. Context: the thread that frees it. */
void quarantine_note_free(struct block block, stack_id freed_at);

/* What zombies occupy, to within USAGE_QUANTUM for each thread. Context: anywhere. */
size_t quarantine_bytes(void);

/* Context: anywhere. */
stack_id quarantine_freed_at(uintptr_t start);

/* Colours the zombies that the roots lead to as kept, with all that they lead to in turn.
 * Context: the world stopped or the snapshot, inside arena_try; so is the next. */
void quarantine_keep_held(struct census *census);

/* Does the same from every lost block, and lists the zombies that are left. */
void quarantine_find_unheld(struct census *census, struct words *unheld);

/* Marks those as free, and adds them to `swept`. Returns the bytes that they occupied.
 * Context: the holder of the collector lock, inside arena_try. */
size_t quarantine_release(const struct words *unheld, struct words *swept);

#endif
