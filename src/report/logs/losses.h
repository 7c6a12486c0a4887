/* A process's blocks by stack and kind alone, as LeakSanitizer and Valgrind list them. */
#ifndef BILGE_REPORT_LOGS_LOSSES_H
#define BILGE_REPORT_LOGS_LOSSES_H

#include "report/model/model.h"
#include "report/suppressions/suppressions.h"

struct loss {
    struct stack *stack;
    const struct group *group; /* the first that it was summed from */
    enum leak_kinds kind;
    struct record_amount amount;
    uint64_t indirect_bytes; /* that a definite loss owns */
    size_t order;            /* of first appearance, which breaks ties */
    const char *rule;        /* that suppresses it, or NULL */
};

/* LeakSanitizer calls a whole cycle indirect, and lists only what is not reachable or suppressed.
 * Valgrind calls one member definite, and lists every block. */
enum loss_view { AS_LEAK_SANITIZER, AS_VALGRIND };

/* Stacks count as one if their first `depth` frames do. */
struct loss *losses_of(struct pool *pool, const struct process *process, enum loss_view view,
                       size_t depth, size_t *count);

#endif
