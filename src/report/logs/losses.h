/* A process's blocks by stack and kind alone, as LeakSanitizer and Valgrind list them. */
#ifndef BILGE_REPORT_LOGS_LOSSES_H
#define BILGE_REPORT_LOGS_LOSSES_H

#include "report/model/model.h"
#include "report/suppressions/suppressions.h"

struct loss {
    struct stack *stack;
    enum leak_kinds kind;
    struct record_amount amount;
    uint64_t indirect_bytes; /* that a definite loss owns */
    size_t order;            /* of first appearance, which breaks ties */
};

/* LeakSanitizer calls a whole cycle indirect. Valgrind calls one member definite. */
enum cycle_view { CYCLES_INDIRECT, CYCLES_ONE_DEFINITE };

/* Stacks count as one if their first `depth` frames do. Leaves out what is suppressed. */
struct loss *losses_of(struct pool *pool, const struct process *process, enum cycle_view view,
                       size_t depth, size_t *count);

#endif
