/* Every stack that was captured, under a small number. Nothing is ever removed.
 * Context: anywhere. Reading takes no lock, so it works with the world stopped and in the snapshot. */
#ifndef BILGE_BACKTRACE_DEPOT_H
#define BILGE_BACKTRACE_DEPOT_H

#include "record/format.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t stack_id;

/* STACK_UNKNOWN has no frames; it stands in when the depot is full or memory has run out. */
enum { STACK_ID_BITS = 25, STACK_UNKNOWN = 0 };

struct stack_trace {
    enum record_allocator allocator;
    uint32_t count;
    struct record_frame frames[RECORD_MAX_FRAMES]; /* `module` is an index for modules_get */
};

/* Equal traces of one generation have equal ids. */
void depot_get(stack_id id, struct stack_trace *trace);

/* Ids below this were captured before the latest fork; later captures never return them. */
stack_id depot_first_own_id(void);

/* Every id is below this. */
stack_id depot_id_limit(void);

#endif
