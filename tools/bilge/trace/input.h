/* Gives each run of a command the same standard input. A file is wound back. What comes from a
 * pipe, a socket or a terminal is copied as the first run is fed, and the copy feeds the others. */
#ifndef BILGE_TOOLS_TRACE_INPUT_H
#define BILGE_TOOLS_TRACE_INPUT_H

#include "report/support/failure.h"

#include <sys/types.h>

struct input {
    off_t start; /* of a file, or -1 */
    int copy;    /* or -1 */
    pid_t feeder;
};

/* Each puts in place of standard input what the next run is to read. */
bool input_record(struct input *input, struct failure *failure);
bool input_replay(struct input *input, struct failure *failure);

/* After the first run. Fails if the copy is not whole. */
bool input_stop_recording(struct input *input, struct failure *failure);

void input_stop(struct input *input);

#endif
