/* Names the field that holds an edge's pointer, from the type that a block was given. */
#ifndef BILGE_REPORT_SYMBOLS_FIELDS_H
#define BILGE_REPORT_SYMBOLS_FIELDS_H

#include "report/symbols/debug_info.h"

/* For a call that returns the edge's block to `return_address`. If this function does not settle
 * the type, `returned` says whether it hands the block on to its caller, who may. */
const char *find_field(struct arena *arena, struct debug_info *info, uint64_t return_address,
                       const struct edge *edge, bool *returned);

#endif
