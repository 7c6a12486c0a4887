/* Turns records into the model. */
#ifndef BILGE_REPORT_LOAD_H
#define BILGE_REPORT_LOAD_H

#include "record/read.h"
#include "report/failure.h"
#include "report/model.h"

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

#endif
