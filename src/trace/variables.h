/* Where a frame keeps its variables, by the debug information, and which of them hold a block. */
#ifndef BILGE_TRACE_VARIABLES_H
#define BILGE_TRACE_VARIABLES_H

#include "report/symbols/debug_info.h"
#include "trace/frames.h"
#include "trace/quarry.h"

/* One word of a variable. */
struct variable {
    Dwarf_Die die;
    struct code_scope *scope; /* NULL if there is no variable */
    uint64_t offset;
    uint64_t slot;     /* its address, or 0 if it is not in memory */
    bool is_optimised; /* its place changes, and it may have none while still in scope */
};

/* The outermost variable in scope that holds the quarry. A stack slot may hold what an earlier call
 * left there; with `is_wary`, those that cannot have been given a pointer yet do not count. */
struct variable variables_find_holder(struct quarry *quarry, const struct live_frame *frame,
                                      bool is_wary);

enum variable_state {
    VARIABLE_HOLDS,
    VARIABLE_HOLDS_OTHER,
    VARIABLE_HAS_NO_PLACE,
    VARIABLE_OUT_OF_SCOPE,
};

/* Updates its slot. */
enum variable_state variable_examine(struct quarry *quarry, const struct live_frame *frame,
                                     struct variable *variable);

/* "text" or "options.path". */
const char *variable_name(struct pool *pool, struct variable *variable);

/* Calls `visit` with each variable of a pointer type in scope and its value, until it says true. */
bool variables_each_pointer(struct subject *subject, const struct live_frame *frame,
                            bool (*visit)(void *context, Dwarf_Die *variable, uint64_t value),
                            void *context);

/* The registers in which this function may return a pointer. */
register_set function_results(struct code_scope *function);

#endif
