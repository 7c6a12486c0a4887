/* What bilge needs to know of glibc's private layout. It is learned at start, from the symbols that
 * glibc keeps for debuggers, and checked against the main thread. Context: anywhere after that. */
#ifndef BILGE_WORLD_GLIBC_H
#define BILGE_WORLD_GLIBC_H

#include "base/range.h"

struct glibc_list {
    const struct glibc_list *next, *previous;
};

/* A thread is known by its thread pointer: its descriptor starts there, and its TLS ends there. */
struct glibc_layout {
    const struct link_map *libc;
    uintptr_t main_thread;
    uintptr_t main_stack_end;                      /* the arguments and environment lie above */
    const struct glibc_list *used, *user, *cached; /* descriptors, by the kind of their stack */
    size_t list_at, tid_at, dtv_at, stack_at;      /* in a descriptor */
    struct range own_data;                         /* all of this library */
    size_t own_tls_distance, own_tls_size;         /* below the thread pointer */
};

extern struct glibc_layout glibc_layout;

/* False if this glibc is not as expected. Context: the constructor. */
bool glibc_learn_layout(void);

/* With its guard, TLS and descriptor; empty for the main thread. */
struct range glibc_thread_stack(uintptr_t thread);

/* Where its frames may lie. The main thread's stack is taken at the size to which it could grow. */
struct range glibc_frame_range(uintptr_t thread);

/* Its static TLS and its descriptor. */
struct range glibc_thread_storage(uintptr_t thread);

/* Zero or less if the thread has ended, or not yet begun. */
int32_t glibc_thread_tid(uintptr_t thread);

/* Enough thread-local storage for jemalloc to run on a task. Returns its thread pointer, or 0. */
uintptr_t glibc_imitate_thread(void);

#endif
