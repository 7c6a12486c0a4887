/* Gives frames their functions, files and lines, from the modules on this machine. */
#ifndef BILGE_REPORT_SYMBOLS_SYMBOLS_H
#define BILGE_REPORT_SYMBOLS_SYMBOLS_H

#include "report/model/model.h"

struct symbolizer *symbolizer_new(struct pool *pool, const struct report_settings *settings);

/* Closes every file. They are opened again when needed. */
void symbolizer_close(struct symbolizer *symbolizer);

/* The next stacks are from this process, whose own view of the files is tried too while it lives.
 * NULL is for a saved record, whose paths are another machine's and are never opened. */
void symbolizer_visit(struct symbolizer *symbolizer, const struct record_process *process);

/* Fills in the places that are missing, then the site and its line of source. */
void symbolize_stack(struct symbolizer *symbolizer, struct stack *stack);

/* Fills in `module->functions`, if that is empty and the file can be read. */
void symbolize_functions(struct symbolizer *symbolizer, struct module *module);

/* The same, and then Valgrind's names, unless the record is a saved one. */
void symbolize_as_valgrind(struct symbolizer *symbolizer, struct stack *stack);

/* "struct node.parent", or NULL unless the debug information settles the block's type. */
const char *symbolize_field(struct symbolizer *symbolizer, const struct edge *edge);

/* The variable at this address of a module, or NULL. Sets `file` if its source is known. */
const char *symbolize_global(struct symbolizer *symbolizer, struct module *module, uint64_t address,
                             const char **file);

#endif
