/* The threads that the program has started and that glibc still lists. Each keeps its creator's
 * stack in its own thread-local storage, which lasts until it is joined. */
#ifndef BILGE_RESOURCES_STARTED_THREADS_H
#define BILGE_RESOURCES_STARTED_THREADS_H

#include "backtrace/depot.h"
#include "roots/roots.h"

/* Context: the new thread, before its routine. */
void started_thread_note_creator(stack_id stack);

/* The thread that the caller is joining or detaching, or zero. */
extern _Thread_local volatile uintptr_t thread_being_released __attribute__((visibility("hidden")));

struct started_thread {
    stack_id creator;
    struct range stack;
    bool is_abandoned; /* it has finished, and nobody is about to join it */
};

struct started_threads VECTOR_OF(struct started_thread);

/* Context: the world stopped or the snapshot, inside arena_try. */
struct started_threads started_threads_list(const struct roots *roots);

#endif
