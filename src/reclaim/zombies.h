/* The zombies that live memory still points to, for a report: the program's dangling pointers.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_RECLAIM_ZOMBIES_H
#define BILGE_RECLAIM_ZOMBIES_H

#include "leak/profile.h"

/* Every stack in these is one of the depot's. */
struct zombies {
    /* One for each pair of sites, of the free and of the allocation. */
    struct zombie_notes VECTOR_OF(struct record_note) notes;
    struct record_links links;
};

/* The result lies in `arena`. */
void zombies_find(struct zombies *zombies, struct arena *arena, struct roots *roots,
                  const struct census *census);

#endif
