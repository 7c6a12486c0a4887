/* Heap queries, which a program makes of its own heap. Each examines the heap as a collection does,
 * and changes nothing. They give QUERY_FAILED if it could not be examined.
 * Context: a thread of the program, whose roots `parking` gives. */
#ifndef BILGE_COLLECT_QUERIES_H
#define BILGE_COLLECT_QUERIES_H

#include "leak/references.h"

#define QUERY_FAILED SIZE_MAX

/* Blocks lost since the last call, reclaimed ones included and suppressed ones not. */
size_t query_newly_lost(const struct parking *parking);

size_t query_references(uintptr_t start);

struct cycle_question {
    uintptr_t start;
    size_t which;
    struct cycle_link *links;
    size_t capacity;
    size_t length; /* of that cycle, or 0; set by the call */
};

/* Returns the number of cycles. */
size_t query_cycles(struct cycle_question *question);

#endif
