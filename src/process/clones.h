/* Processes and tasks that start past the usual interposers: by clone and by daemon.
 * Context: a thread of the program. */
#ifndef BILGE_PROCESS_CLONES_H
#define BILGE_PROCESS_CLONES_H

#include <stdbool.h>

struct clone_call {
    int (*routine)(void *);
    void *stack;
    int flags;
    void *argument;
    void *parent_tid, *storage, *child_tid;
};

/* Does what `real`, libc's clone, would have done. */
int clones_start(int (*real)(int (*)(void *), void *, int, void *, ...), struct clone_call call);

/* What libc's daemon does. */
int clones_daemonise(bool keep_folder, bool keep_streams);

#endif
