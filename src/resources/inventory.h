/* A check's account of what is not a block: descriptors, mappings and threads, as findings and as
 * sites of the live profile. Its stacks are ids in the depot. Context: inside arena_try. */
#ifndef BILGE_RESOURCES_INVENTORY_H
#define BILGE_RESOURCES_INVENTORY_H

#include "leak/explanation.h"
#include "leak/profile.h"
#include "resources/descriptors.h"
#include "resources/lost_mappings.h"

struct inventory {
    bool is_last;       /* the program will not run on, so nothing more will be joined */
    bool precedes_exec; /* which closes each descriptor, or hands it on */
    struct open_descriptors descriptors;
    struct mapped_pieces pieces;
    struct own_mappings mappings;
    bool lacks_mappings; /* their table was given up */
};

/* With the world stopped: before any root is captured, and once the worker can open files. What is
 * kept for later lies in `result`. */
void inventory_begin(struct inventory *inventory, struct roots *roots, struct arena *result);
void inventory_confirm(struct inventory *inventory, struct arena *result);

/* `group_of_lost` is from explain_lost, and `profile` may be NULL. Context: the world stopped or
 * the snapshot. */
void inventory_report(struct inventory *inventory, struct roots *roots, const struct census *census,
                      const uint32_t *group_of_lost, struct explanation *explanation,
                      struct live_profile *profile);

#endif
