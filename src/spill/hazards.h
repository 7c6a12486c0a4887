/* What would make the exchange of a chunk's mapping unsafe; exchange.h has the invariants.
 * Context: a worker with descriptors of its own, inside arena_try. */
#ifndef BILGE_SPILL_HAZARDS_H
#define BILGE_SPILL_HAZARDS_H

#include "heap/chunks.h"
#include "roots/mappings.h"
#include "world/world.h"

/* Each hazard is static text that says what would help, or NULL for none. */

extern const char hazard_of_special_pages[];

/* In the mappings of a chunk, or of a part of one, from a detailed list. */
const char *hazard_in_mappings(const struct mappings *mappings, struct range part);

/* With the world stopped: finds one for each of these, which lie in different chunks. */
void hazards_find(const struct world *world, const struct range *parts, size_t count,
                  const char **hazards, struct arena *arena);

/* A collection has found that the kernel holds requests or pointers. Context: anywhere. */
void hazards_expect_pins(void);

#endif
