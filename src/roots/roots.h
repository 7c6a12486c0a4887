/* Which memory is a root. What a snapshot does not freeze is copied while the world is stopped; the
 * rest is found afterwards. Context: a worker or the snapshot, inside arena_try. */
#ifndef BILGE_ROOTS_ROOTS_H
#define BILGE_ROOTS_ROOTS_H

#include "os/pagemap.h"
#include "roots/mappings.h"
#include "world/glibc.h"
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

/* A page whose entry has been taken out of the page table. */
struct hidden_page {
    uintptr_t page;
    uint32_t entry;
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
    /* Set by the caller: takes even the stack below each stack pointer for a root, in case
     * the program keeps frames there by a trick that unwinding does not show. */
    bool scans_dead_stack;
    /* Set by the caller too: copies also keep the words that point into this range. */
    struct range also_sought;

    /* A fork would wait for a stopped thread to hear of it, and lose the pages that are to come. */
    bool has_userfaultfd;
    struct mappings at_stop, opened;
    struct hidden_pages VECTOR_OF(struct hidden_page) hidden;
    int copy_pipe[2];
    char *copy_buffer;
};

void roots_init(struct roots *roots, struct arena *arena, const struct world *world);

/* Gives every later collection this doubt. Context: anywhere. */
void roots_doubt_forever(const char *doubt);

/* A bit for each file that the program has locked, which other files share by chance. A snapshot
 * keeps none of them mapped, since that would keep the lock. Context: anywhere. */
extern _Atomic uint64_t roots_locked_files __attribute__((visibility("hidden")));

static inline uint64_t roots_file_bit(uint64_t inode)
{
    return (uint64_t)1 << inode % 61;
}

/* With the world stopped, and the program's descriptors at hand. */
void roots_capture_kernel(struct roots *roots);

/* Next, since a blocked read can move a pointer from the kernel to memory but never back.
 * `unfrozen` is what earlier snapshots found missing; NULL if there will be no snapshot.
 * False if /proc cannot be read. */
bool roots_capture_memory(struct roots *roots, const struct ranges *unfrozen);

/* In a snapshot: lists the private ranges that the kernel did not copy into it. */
bool roots_find_unfrozen(struct roots *roots, struct ranges *unfrozen);

/* Completes the list, and lifts the protection from it and from the heap. */
void roots_find(struct roots *roots);

/* Last, after any declared roots. With `probes`, even a page that only a read would show. */
void roots_leave_out_unreadable(struct roots *roots, bool probes);
void roots_restore_unreadable(struct roots *roots);

/* Undoes both, and closes what was opened. It cannot fail. */
void roots_release(struct roots *roots);

/* For the sources of roots. */

void roots_add(struct roots *roots, enum root_kind kind, uint32_t id, struct range range);
void roots_add_word(struct roots *roots, enum root_kind kind, uint32_t id, uintptr_t word);

/* Keeps just the words of a buffer that could be pointers. */
void roots_add_copy(struct roots *roots, enum root_kind kind, uint32_t id, const void *bytes,
                    size_t size);

void roots_capture_queues(struct roots *roots, const struct indexes *descriptors);

/* The threads on one of glibc's lists; none if the list is being changed. */
struct words roots_list_threads(const struct roots *roots, const struct glibc_list *head);

/* Adds each thread's registers, and lists the dead parts of stacks and bilge's own TLS. */
void roots_of_threads(struct roots *roots, struct ranges *dead);

#endif
