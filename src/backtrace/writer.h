/* The one lock under which return points, modules and the depot grow. Readers never take it, and
 * its holder takes no other. Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_BACKTRACE_WRITER_H
#define BILGE_BACKTRACE_WRITER_H

#include <stdbool.h>

/* False in a signal handler that interrupted this thread while it held the lock, or once
 * the thread's patience has run out. */
bool writer_enter(void);
void writer_leave(void);

/* How many more naps this thread may take while it waits for the lock. */
enum { WRITER_ENDLESS_PATIENCE = -1, WRITER_BRIEF_PATIENCE = 500 };
extern _Thread_local volatile int writer_patience __attribute__((visibility("hidden")));

/* In between, only the forking thread may enter: other fork handlers allocate. */
void writer_before_fork(void);
void writer_after_fork(void);

#endif
