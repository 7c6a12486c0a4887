/* The allocator that the program would have had. bilge leaves malloc to it when it cannot take its
 * place, and gives it the blocks that came from its own calls. Context: a thread of the program. */
#ifndef BILGE_MALLOC_NATIVE_H
#define BILGE_MALLOC_NATIVE_H

#include "heap/heap.h"

struct native_allocator {
    bool serves_all; /* bilge has no heap */
    /* The rest is NULL if it can have no blocks. */
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*realloc)(void *pointer, size_t size);
    void (*free)(void *pointer);
    size_t (*usable_size)(const void *pointer);
};

extern struct native_allocator native_allocator __attribute__((visibility("hidden")));

/* Decides who serves, and stands down if it is not bilge. Context: before the first allocation. */
void native_allocator_start(void);

/* Points an allocator library's other names for the standard calls at bilge's, for modules that
 * are loaded later and for dlsym. Context: the constructor. */
void native_allocator_take_aliases(void);

/* Stands down if a module uses an allocator library's own calls, whose blocks bilge does not see.
 */
bool native_allocator_notice_use(void);

void *native_allocate(const struct heap_request *request);
void *native_reallocate(void *pointer, struct heap_request request);

#endif
