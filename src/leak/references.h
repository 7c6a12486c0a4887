/* The pointers that lead to one block, and the cycles through it. Both read strictly, and take
 * every block in use, reachable or not. Context: the world stopped or the snapshot, inside
 * arena_try, after roots_find. */
#ifndef BILGE_LEAK_REFERENCES_H
#define BILGE_LEAK_REFERENCES_H

#include "leak/census.h"

/* Those in blocks and in roots, but not in stacks and registers. */
size_t references_count(struct roots *roots, uintptr_t start);

struct cycle_link {
    uintptr_t block;
    size_t offset;
};

struct cycle_links VECTOR_OF(struct cycle_link);

/* Returns how many pointers lead back to the block from blocks that it reaches. `links` gets a
 * shortest cycle that ends with number `which` of them, nearest first, if there is one. */
size_t references_find_cycles(struct roots *roots, uintptr_t start, size_t which,
                              struct cycle_links *links);

#endif
