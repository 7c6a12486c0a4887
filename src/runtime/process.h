/* The life of the process: start, fork and exec. */
#ifndef BILGE_RUNTIME_PROCESS_H
#define BILGE_RUNTIME_PROCESS_H

#include <stdbool.h>

/* Whether this code runs in memory that belongs to another process. Context: anywhere. */
bool process_is_vfork_child(void);

/* Bracket every exec, so that no stop signal or snapshot outlives the image. Both keep errno, and
 * do nothing in a vfork child. Context: a thread of the program, or its signal handlers. */
void process_before_exec(void);
void process_after_failed_exec(void);

#endif
