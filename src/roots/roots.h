/* Which memory is a root. What a snapshot does not freeze is copied while the world is stopped; the
 * rest is found afterwards. Context: a worker or the snapshot, inside arena_try. */
#ifndef BILGE_ROOTS_ROOTS_H
#define BILGE_ROOTS_ROOTS_H

#include "os/pagemap.h"
#include "roots/mappings.h"
#include "world/world.h"

enum root_kind {
    ROOT_MEMORY,    /* data, stacks, TLS and the program's own mappings, where they lie */
    ROOT_REGISTERS, /* `id` is the thread */
    ROOT_SIGNAL_STACK,
    ROOT_DECLARED, /* through the API: a range, a finalizer's data, or a block that awaits one */
    /* The rest are copies. */
    ROOT_SHARED, /* memory that a snapshot does not freeze */
    ROOT_EPOLL,  /* `id` is the descriptor */
    ROOT_CHANNEL,
    ROOT_TIMER,
    ROOT_QUEUE, /* of signals or messages */
};

struct root {
    struct range range;
    enum root_kind kind;
    uint32_t id;
};

struct roots {
    struct arena *arena;
    const struct world *world;
    struct root_list VECTOR_OF(struct root) list;
    /* Why there may be pointers that bilge cannot see, or NULL. */
    const char *doubt;
    /* Heap pages that the program has protected or remapped. Their blocks must never be swept. */
    struct ranges special;
    struct ranges shared_files; /* that are of no more use, once memory has been captured */
    struct pagemap pagemap;
    /* Set by the caller: takes even the stack below each stack pointer for a root, in case of a
     * coroutine or a signal handler that bilge does not know of. */
    bool scans_dead_stack;

    struct mappings at_stop, opened;
    int copy_pipe[2];
    char *copy_buffer;
};

void roots_init(struct roots *roots, struct arena *arena, const struct world *world);

/* Gives every later collection this doubt. Context: anywhere. */
void roots_doubt_forever(const char *doubt);

/* With the world stopped, and the program's descriptors at hand. */
void roots_capture_kernel(struct roots *roots);

/* Next, since a blocked read can move a pointer from the kernel to memory but never back.
 * `unfrozen` is what earlier snapshots found missing; NULL if there will be no snapshot.
 * False if /proc cannot be read. */
bool roots_capture_memory(struct roots *roots, const struct ranges *unfrozen);

/* In a snapshot: lists the private ranges that the kernel did not copy into it. */
bool roots_find_unfrozen(struct roots *roots, struct ranges *unfrozen);

/* Completes the list, and makes all of it and the heap readable. */
void roots_find(struct roots *roots);

/* Undoes that, and closes what was opened. It cannot fail. */
void roots_release(struct roots *roots);

/* For the sources of roots. */

void roots_add(struct roots *roots, enum root_kind kind, uint32_t id, struct range range);
void roots_add_word(struct roots *roots, enum root_kind kind, uint32_t id, uintptr_t word);

/* Keeps just the words of a buffer that could be pointers. */
void roots_add_copy(struct roots *roots, enum root_kind kind, uint32_t id, const void *bytes,
                    size_t size);

void roots_capture_queues(struct roots *roots, const struct indexes *descriptors);

/* Adds each thread's registers, and lists the dead parts of stacks and bilge's own TLS. */
void roots_of_threads(struct roots *roots, struct ranges *dead);

#endif
