/* Turns records into the model. */
#ifndef BILGE_REPORT_LOAD_LOAD_H
#define BILGE_REPORT_LOAD_LOAD_H

#include "report/load/read.h"
#include "report/model/live_heap.h"
#include "report/support/failure.h"

struct report *report_new(const struct report_settings *settings);
void report_free(struct report *report);

/* A process with only a command, which is copied from a NULL-terminated list, and the cause of its
 * not being checked. `program` is the path of its executable, or NULL. It is not yet listed. */
struct process *report_unchecked_process(struct report *report, const char *const *command,
                                         const char *program, const char *cause);

void report_symbolize(struct report *report, struct stack *stack);
void report_name_as_valgrind(struct report *report, struct stack *stack); /* and symbolizes it */

/* See symbols/functions.h. */
void report_list_functions(struct report *report, struct module *module);
bool report_module_lacks(struct report *report, struct module *module, const char *function);

/* The settled process of a record that record_read accepted, of any purpose. It is not yet listed
 * (see report_add_process), and does not refer to the record's bytes. Debug information is opened
 * only for stacks that will be shown. Without RECORD_TOTALS the process is `unchecked`, with the
 * text of its RECORD_NOT_CHECKED note. */
struct process *report_load_process(struct report *report, const struct record *record);

/* Lists the processes of a saved file, or of a process's own record. */
bool report_load_bytes(struct report *report, const void *bytes, size_t size,
                       struct failure *failure);

/* The same from a file; "-" is standard input. */
bool report_load_file(struct report *report, const char *path, struct failure *failure);

/* NULL if the record has no profile. The process has its modules and stacks. */
struct live_heap *live_heap_load(struct report *report, const struct process *process,
                                 const struct record *record);

/* A path outside a profile, or NULL if it is empty. */
const struct path *path_load(struct report *report, const struct process *process,
                             const struct record *record, struct record_path raw);

#endif
