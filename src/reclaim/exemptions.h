/* The ways in which a program exempts memory: ignored blocks, roots of its own, and pauses.
 * Calls that return an int give 0 or a value of errno.
 * Context: a thread of the program, unless a call says otherwise. */
#ifndef BILGE_RECLAIM_EXEMPTIONS_H
#define BILGE_RECLAIM_EXEMPTIONS_H

#include "roots/roots.h"

/* Takes any address in the block. */
int exempt_block(uintptr_t address);

/* Between these two, the calling thread's new blocks are ignored. Calls nest. */
void exempt_new_blocks(void);
int stop_exempting_new_blocks(void);

/* Repeats are counted, and removing takes the very same range. */
int exempt_add_roots(struct range range);
int exempt_remove_roots(struct range range);

/* Adds those ranges. Context: the world stopped or the snapshot, inside arena_try. */
void exempt_declare_roots(struct roots *roots);

/* Calls nest, over all threads. */
void exempt_pause(void);
int exempt_resume(void);

/* Context: anywhere. */
bool exempt_is_paused(void);

#endif
