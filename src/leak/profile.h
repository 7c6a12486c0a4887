/* The live profile: its sites, what each retains, and who holds it. Every stack in it
 * is one of the depot's. Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_LEAK_PROFILE_H
#define BILGE_LEAK_PROFILE_H

#include "leak/census.h"

struct profile_request {
    uintptr_t why; /* an address to explain, or 0 */
    bool cycles;
    /* The program waits for the profile, so paths are found only in a small heap. */
    bool holds_program;
};

struct live_profile {
    struct record_live_profile about;
    struct record_sites VECTOR_OF(struct record_live_site) sites;
    struct words site_keys; /* for each site; the same in every profile */
    struct record_lives VECTOR_OF(struct record_live) live;
    struct record_links VECTOR_OF(struct record_link) links;
    struct record_live_cycles VECTOR_OF(struct record_live_cycle) cycles;
    uint64_t inherited_bytes;
    uint64_t descriptor_bytes;
    struct ranges stacks; /* of the threads, normalized */
};

/* What the stacks of one site share. */
uint64_t profile_site_key(stack_id stack);

/* The result lies in `arena`. */
struct live_profile *profile_live_heap(const struct profile_request *request, struct roots *roots,
                                       const struct census *census, struct arena *arena);

#endif
