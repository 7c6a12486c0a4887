/* The disk. Each chunk that is spilled gets a file of its own, which has no name, is written once
 * and is then known only by its mapping. So no descriptor is kept, a forked child sees nothing
 * change, and the kernel frees the file when the last process lets go of it.
 * Context: a worker with descriptors of its own, unless a call says otherwise. */
#ifndef BILGE_SPILL_STORE_H
#define BILGE_SPILL_STORE_H

#include "heap/chunks.h"

/* `free_bytes` is what its disk had free before the program started, and zero
 * to find that out now. Context: the constructor. */
void store_start(const char *folder, uint64_t free_bytes);

/* The program has asked that its memory be in no core dump, or installs a seccomp filter that
 * forbids a call of spilling. Context: anywhere. */
void store_note_undumpable(void);
void store_note_filter(void);

/* Why nothing may go to disk, as static text that says what would help; or NULL. */
const char *store_find_refusal(void);

/* Writes the image of a chunk, and maps the file privately at `place`, with the pages of `resident`
 * in memory. `held_bytes` is what the process has on disk already. Returns why not, or NULL. */
const char *store_write(const char *image, const struct page_set *resident, uintptr_t place,
                        uint64_t held_bytes);

/* Brackets other work that may wait for the disk. */
void store_note_waiting(bool waits);

/* Whether the disk is too slow for the program to wait for. Context: anywhere. */
bool store_is_slow(void);

#endif
