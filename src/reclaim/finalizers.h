/* The queue of finalizers, and the thread that runs them. They are the program's code, so it is a
 * thread of libc's, unlike bilge's others. Calls that return an int give 0 or a value of errno.
 * Context: a thread of the program, outside malloc, unless a call says otherwise. */
#ifndef BILGE_RECLAIM_FINALIZERS_H
#define BILGE_RECLAIM_FINALIZERS_H

#include "base/vector.h"
#include "reclaim/attachments.h"

/* A NULL `finalizer` removes it. */
int finalizer_set(struct block block, finalizer_function *finalizer, void *data);

/* The same for one that closes a stream. It runs only after probation; see held.h. */
int finalizer_set_closer(struct block block, finalizer_function *closer);
void finalizer_cancel_closer(uintptr_t start);

int finalizer_dispose(struct block block);

/* Starts the thread again, if a fork has left it behind. */
void finalizers_revive(void);

/* Ends the thread, unless a finalizer hangs. If that gives true, the second must follow, and starts
 * one that inherits from the caller. */
bool finalizers_dismiss(void);
void finalizers_recall(void);

/* Waits for those that are in the queue now. */
int finalizers_wait(void);

/* Context: the collector, with the attachments' lock held; then without it. */
void finalizers_enqueue(attachment_id id);
void finalizers_wake(void);

/* Their data, and the blocks in the queue. Context: the world stopped or the snapshot, inside
 * arena_try. */
void finalizers_list_roots(struct words *roots);

/* Whether this thread is the one that runs them. Context: anywhere. */
bool finalizers_run_on(uintptr_t thread_pointer);

struct finalizer_counts {
    uint64_t waiting, run;
};

/* Context: anywhere. */
struct finalizer_counts finalizers_count(void);

/* True, once for each, if a finalizer has been running for too long. Gives its block's stack.
 * Context: anywhere. */
bool finalizers_find_hung(stack_id *stack);

#endif
