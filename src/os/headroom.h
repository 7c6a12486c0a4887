/* How much more memory the process can touch before the kernel kills something.
 * Context: a worker, inside arena_try. */
#ifndef BILGE_OS_HEADROOM_H
#define BILGE_OS_HEADROOM_H

#include "base/arena.h"

/* The least that the machine and each enclosing cgroup have left; SIZE_MAX if nothing tells. */
size_t os_memory_headroom(struct arena *arena);

/* The same with free swap, and the most that the process could have by those rules. */
size_t os_memory_headroom_with_swap(struct arena *arena);
size_t os_memory_limit(struct arena *arena);

/* With swap, and with the page cache that is in use, which the kernel gives up before it kills. */
size_t os_memory_headroom_at_most(struct arena *arena);

size_t os_resident_bytes(struct arena *arena);

/* What a copy-on-write image of the process could come to cost. */
size_t os_private_resident_bytes(struct arena *arena);

#endif
