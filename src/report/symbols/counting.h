/* Tells the functions that take a reference for their caller from the one that is to give it back.
 * A helper does nothing but change the count, or returns another helper's result at once. Code that
 * cannot be read is no helper. */
#ifndef BILGE_REPORT_SYMBOLS_COUNTING_H
#define BILGE_REPORT_SYMBOLS_COUNTING_H

#include "report/symbols/debug_info.h"

/* May give NULL. What it has given must stay open. */
typedef struct debug_info *debug_info_finder(void *context, const struct module *module);

/* How many places are helpers, at the start of a stack that has just raised a count. */
size_t count_helpers(const struct stack *stack, debug_info_finder *info_of, void *context);

#endif
