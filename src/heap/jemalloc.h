/* The private copy of jemalloc, under the names that jemalloc.symbols gives it.
 * Context: a thread of the program, or the background thread; never with the world stopped. */
#ifndef BILGE_HEAP_JEMALLOC_H
#define BILGE_HEAP_JEMALLOC_H

#include <jemalloc/jemalloc.h>

#pragma GCC visibility push(hidden)

void *jemalloc_malloc(size_t size);
void jemalloc_free(void *block);
void *jemalloc_mallocx(size_t size, int flags);
size_t jemalloc_xallocx(void *block, size_t size, size_t extra, int flags);
size_t jemalloc_sallocx(const void *block, int flags);
void jemalloc_sdallocx(void *block, size_t size, int flags);
size_t jemalloc_nallocx(size_t size, int flags);
int jemalloc_mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size);
int jemalloc_mallctlnametomib(const char *name, size_t *mib, size_t *length);
int jemalloc_mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size,
                          void *value, size_t size);
void jemalloc_malloc_stats_print(void (*write)(void *, const char *), void *argument,
                                 const char *options);

/* Gives the thread an arena, creating one if all are in use. NULL: no memory for that. */
void *jemalloc_bind_arena(void *thread_state, bool internal);
extern void *jemalloc_arenas[];
extern unsigned jemalloc_arena_limit;

/* The option cache_oblivious, which jemalloc 5.3.0 does not accept by name. */
extern bool jemalloc_offsets_large_blocks;

/* What jemalloc gave to pthread_atfork; NULL until it has started. */
struct fork_handlers {
    void (*before)(void);
    void (*in_parent)(void);
    void (*in_child)(void);
};

extern struct fork_handlers jemalloc_fork_handlers;

#pragma GCC visibility pop

#endif
