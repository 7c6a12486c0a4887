/* Traces findings through further runs of their command, as many in each as the watches allow. */
#ifndef BILGE_TRACE_TRACER_H
#define BILGE_TRACE_TRACER_H

#include "protocol/trace.h"
#include "report/model/model.h"

#include <sys/types.h>

/* `patience_ns` is how much of the tracer's time one finding may take in one run. */
struct tracer *tracer_new(struct report *report, uint64_t patience_ns);

/* The finding gets its story by tracer_finish. */
void tracer_add(struct tracer *tracer, const struct process *process, struct group *finding);

/* How many findings another run might settle. */
size_t tracer_pending(const struct tracer *tracer);

/* The option `trace-at` for the next run. */
const char *tracer_labels(struct tracer *tracer);

/* `child` is the caller's, and makes the run. From here on the tracer waits for all children. */
void tracer_begin_run(struct tracer *tracer, pid_t child);

/* Returns the answer to a process's notice. */
uint32_t tracer_take_notice(struct tracer *tracer, pid_t sender, const struct trace_notice *notice);

/* After each notice and SIGCHLD. Returns whether the child still runs. */
bool tracer_attend(struct tracer *tracer);

/* Lets go of every process. */
void tracer_end_run(struct tracer *tracer, bool was_interrupted);

/* Says of each finding that is still pending why that is, and frees the tracer. */
void tracer_finish(struct tracer *tracer, const char *why_pending);

#endif
