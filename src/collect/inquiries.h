/* Questions that a program asks about its own heap. Each looks at the heap as a collection does,
 * and changes nothing. They give INQUIRY_FAILED if it could not be examined.
 * Context: a thread of the program, whose roots `parking` gives. */
#ifndef BILGE_COLLECT_INQUIRIES_H
#define BILGE_COLLECT_INQUIRIES_H

#include "leak/references.h"

#define INQUIRY_FAILED SIZE_MAX

/* Blocks lost since the last call, reclaimed ones included and suppressed ones not. */
size_t inquire_newly_lost(const struct parking *parking);

size_t inquire_references(uintptr_t start);

struct cycle_question {
    uintptr_t start;
    size_t which;
    struct cycle_link *links;
    size_t capacity;
    size_t length; /* of that cycle, or 0; set by the call */
};

/* Returns the number of cycles. */
size_t inquire_cycles(struct cycle_question *question);

#endif
