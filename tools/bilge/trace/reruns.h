/* The runs of `bilge trace` after the first. Each has a launcher of its own, in a child whose
 * output and report are thrown away, while this process is the tracer. */
#ifndef BILGE_TOOLS_TRACE_RERUNS_H
#define BILGE_TOOLS_TRACE_RERUNS_H

#include "tools/bilge/session/session.h"
#include "tools/bilge/trace/input.h"
#include "trace/tracer.h"

/* Runs the command until the tracer has no more to do, and finishes it. Returns the signal that
 * interrupted this, or 0. */
int reruns_trace(struct session *session, char **words, struct input *input, struct tracer *tracer);

#endif
