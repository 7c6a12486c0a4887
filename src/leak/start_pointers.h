/* Memcheck's reading of the reachable blocks: one is only possibly lost unless a chain of pointers
 * to the starts of blocks leads to it. Context: as for the census. */
#ifndef BILGE_LEAK_START_POINTERS_H
#define BILGE_LEAK_START_POINTERS_H

#include "leak/explanation.h"

/* Adds each block that the census found reachable, as RECORD_REACHABLE or RECORD_POSSIBLE, and
 * returns the sum of the former. `request` is a set of enum memcheck_request. */
struct record_amount explain_reachable(struct explanation *explanation, const struct census *census,
                                       struct roots *roots, unsigned request);

#endif
