/* Processes and tasks that the program starts with clone, behind libc's back.
 * Context: a thread of the program. */
#ifndef BILGE_RUNTIME_CLONES_H
#define BILGE_RUNTIME_CLONES_H

struct clone_call {
    int (*routine)(void *);
    void *stack;
    int flags;
    void *argument;
    void *parent_tid, *storage, *child_tid;
};

/* Does what `real`, libc's clone, would have done. */
int clones_start(int (*real)(int (*)(void *), void *, int, void *, ...), struct clone_call call);

#endif
