/* A record lists groups in the order in which their stacks were first seen, which varies. */
#ifndef BILGE_REPORT_LOAD_ORDER_H
#define BILGE_REPORT_LOAD_ORDER_H

#include "report/model/model.h"

/* Copies groups, in which owners come first, into the process: in preorder, with siblings sorted by
 * what they hold. Pointers to groups follow them. */
void process_take_groups(struct pool *pool, struct process *process, struct group *groups,
                         size_t count);

#endif
