/* The parts of a profile that are made only on request.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_LEAK_QUESTIONS_H
#define BILGE_LEAK_QUESTIONS_H

#include "leak/live_graph.h"
#include "leak/profile.h"

/* Answers for the block that holds the address, with all that points to it but without a path. */
void question_why(struct live_profile *profile, uintptr_t address, const struct marker *marker,
                  const struct holders *holders);

void question_cycles(struct live_profile *profile, const struct live_graph *live,
                     struct pagemap *pagemap, struct arena *scratch);

#endif
