/* Managed lifetimes for C: collections on request, finalizers, weak references and checks.
 *
 * Needs no link flag. In a process that is not under bilge the calls do nothing, and those that
 * make a promise refuse with BILGE_INACTIVE. Every call is safe from any thread, and none from a
 * signal handler. A "block" is whatever malloc and its family return. See docs/api.md. */
#ifndef BILGE_H
#define BILGE_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined __linux__ && defined __GNUC__ && defined __GLIBC__ &&                                  \
    __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
#define BILGE_CAN_BE_LOADED
#include <dlfcn.h>
#endif

/* A frame of its own could hold stale pointers, which would hide a leak. */
#ifdef __GNUC__
#define BILGE_INLINE static __inline__ __attribute__((__always_inline__, __unused__))
#else
#define BILGE_INLINE static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Statuses are values of errno, so strerror describes them. */
enum {
    BILGE_OK = 0,
    BILGE_INACTIVE = ENOSYS,     /* the process is not under bilge */
    BILGE_NOT_FOUND = EINVAL,    /* no such block, roots or pause */
    BILGE_NO_MEMORY = ENOMEM,    /* or no thread for finalizers */
    BILGE_HUNG = ETIMEDOUT,      /* one finalizer has run for over two seconds */
    BILGE_IN_FINALIZER = EDEADLK /* a finalizer would wait for itself */
};

/* In place of a count, when the heap could not be examined. */
#define BILGE_FAILED SIZE_MAX

typedef void bilge_finalizer(void *block, void *data);
typedef struct bilge_weak bilge_weak;

struct bilge_amount {
    uint64_t blocks, bytes;
};

struct bilge_statistics {
    struct bilge_amount live, lost; /* at the last collection */
    struct bilge_amount reclaimed;  /* so far */
    struct {
        uint64_t growth, pressure, idleness, request;
    } collections;
    uint64_t max_pause_ns, total_pause_ns;
    struct {
        uint64_t created;
        uint64_t alive; /* not dead: in use at the last collection, or made since */
        uint64_t awaiting_finalization;
        uint64_t finalized;
        uint64_t dead; /* freed or reclaimed, by the last collection */
    } blocks;
    /* The heap's pages, and how much of them blocks occupy. The rest is fragmentation. */
    uint64_t held_bytes, used_bytes;
    struct bilge_amount spilled, dropped, freed; /* which add up to `reclaimed` */
    uint64_t cold_bytes;                         /* pages on disk whose blocks may be in use */
};

/* The pointer at `offset` in `block` leads to the block of the next link. */
struct bilge_link {
    void *block;
    size_t offset;
};

/* What follows, up to the calls, is between this header and the library. */

struct bilge_question {
    const void *block;
    size_t which;
    struct bilge_link *links;
    size_t capacity;
};

/* New members go at the end, under a new name for the symbol. */
struct bilge_interface {
    int (*active)(void);
    size_t (*collect)(void);
    size_t (*check)(void);
    int (*first_stats)(struct bilge_statistics *); /* fills in up to `used_bytes` */
    int (*generation)(const void *);
    int (*set_finalizer)(void *, bilge_finalizer *, void *);
    int (*wait_for_finalizers)(void);
    int (*dispose)(void *);
    int (*is_disposed)(const void *);
    bilge_weak *(*weak_new)(void *);
    void *(*weak_get)(bilge_weak *);
    void (*weak_free)(bilge_weak *);
    size_t (*count_references)(const void *);
    size_t (*count_cycles)(const void *);
    size_t (*find_cycle)(const struct bilge_question *);
    int (*ignore)(const void *);
    int (*add_roots)(const void *, size_t);
    int (*remove_roots)(const void *, size_t);
    int (*pause)(void);
    int (*resume)(void);
    int (*stats)(struct bilge_statistics *, size_t);
};

/* By name and not by a weak symbol, which some linkers settle as absent in a program that is not
 * position-independent. */
BILGE_INLINE const struct bilge_interface *bilge_library(void)
{
#ifdef BILGE_CAN_BE_LOADED
    static void *library;
    static int looked;
    if (__builtin_expect(!__atomic_load_n(&looked, __ATOMIC_ACQUIRE), 0)) {
        int saved_errno = errno;
        __atomic_store_n(&library, dlsym(NULL, "bilge_interface_2"), __ATOMIC_RELAXED);
        if (!__atomic_load_n(&library, __ATOMIC_RELAXED))
            dlerror();
        errno = saved_errno;
        __atomic_store_n(&looked, 1, __ATOMIC_RELEASE);
    }
    return (const struct bilge_interface *)__atomic_load_n(&library, __ATOMIC_RELAXED);
#else
    return NULL;
#endif
}

#define BILGE_CALL(call, otherwise) (bilge_library() ? bilge_library()->call : (otherwise))

/* Whether bilge is watching this process. */
BILGE_INLINE int bilge_active(void)
{
    return BILGE_CALL(active(), 0);
}

/* Collects now, through probation. Returns the bytes reclaimed: none unless reclaiming is on. */
BILGE_INLINE size_t bilge_collect(void)
{
    return BILGE_CALL(collect(), 0);
}

/* How many blocks have been lost since the last call, or BILGE_FAILED. */
BILGE_INLINE size_t bilge_check(void)
{
    return BILGE_CALL(check(), 0);
}

/* Fills in the statistics, with zeros if it refuses. */
BILGE_INLINE int bilge_stats(struct bilge_statistics *stats)
{
    memset(stats, 0, sizeof *stats);
    return BILGE_CALL(stats(stats, sizeof *stats), BILGE_INACTIVE);
}

/* 0 for a new block, 1 after it survives a collection, 2 after two; -1 for no block. */
BILGE_INLINE int bilge_generation(const void *address)
{
    return BILGE_CALL(generation(address), -1);
}

/* Has `finalizer` called once, on a thread of bilge's, when the block that starts here is lost.
 * Until then `data` is a root. It replaces any earlier one, and `free` cancels it. */
BILGE_INLINE int bilge_set_finalizer(void *block, bilge_finalizer *finalizer, void *data)
{
    return BILGE_CALL(set_finalizer(block, finalizer, data), BILGE_INACTIVE);
}

/* Cancels the block's finalizer. */
BILGE_INLINE int bilge_suppress_finalizer(void *block)
{
    return bilge_set_finalizer(block, NULL, NULL);
}

/* Waits for the finalizers of the blocks that have been found lost so far. */
BILGE_INLINE int bilge_wait_for_finalizers(void)
{
    return BILGE_CALL(wait_for_finalizers(), BILGE_INACTIVE);
}

/* Runs the finalizer now, on this thread, and leaves the block as a zombie until it is freed. */
BILGE_INLINE int bilge_dispose(void *block)
{
    return BILGE_CALL(dispose(block), BILGE_INACTIVE);
}

/* Whether the address is in a block that has been disposed of. */
BILGE_INLINE int bilge_is_disposed(const void *address)
{
    return BILGE_CALL(is_disposed(address), 0);
}

/* A reference to any address in a block that does not keep it alive. NULL, with the status in
 * errno, if it is refused. */
BILGE_INLINE bilge_weak *bilge_weak_new(void *address)
{
    return BILGE_CALL(weak_new(address), (errno = BILGE_INACTIVE, (bilge_weak *)NULL));
}

/* The address, or NULL once its block has been freed or found lost. `weak` may be NULL. */
BILGE_INLINE void *bilge_weak_get(bilge_weak *weak)
{
    return BILGE_CALL(weak_get(weak), NULL);
}

/* Ends a weak reference. */
BILGE_INLINE void bilge_weak_free(bilge_weak *weak)
{
    BILGE_CALL(weak_free(weak), (void)0);
}

/* How many pointers lead into this block from blocks, lost or not, and from globals. Copies in
 * stacks and registers are not counted. Like the next two, it may give BILGE_FAILED. */
BILGE_INLINE size_t bilge_count_references(const void *address)
{
    return BILGE_CALL(count_references(address), 0);
}

/* How many of them lie in blocks that it reaches itself. Each closes a cycle. */
BILGE_INLINE size_t bilge_count_cycles(const void *address)
{
    return BILGE_CALL(count_cycles(address), 0);
}

/* The length of cycle number `which`, shortest first, or 0 if there is none. Stores up to
 * `capacity` of its links, starting with this block's. */
BILGE_INLINE size_t bilge_find_cycle(const void *address, size_t which, struct bilge_link *links,
                                     size_t capacity)
{
    struct bilge_question question = { address, which, links, capacity };
    return BILGE_CALL(find_cycle(&question), 0);
}

/* The block, and all that it reaches, is never reported or reclaimed. */
BILGE_INLINE int bilge_ignore(const void *address)
{
    return BILGE_CALL(ignore(address), BILGE_INACTIVE);
}

/* Pointers in this range keep their blocks. */
BILGE_INLINE int bilge_add_roots(const void *start, size_t size)
{
    return BILGE_CALL(add_roots(start, size), BILGE_INACTIVE);
}

/* Undoes one bilge_add_roots of the same range. */
BILGE_INLINE int bilge_remove_roots(const void *start, size_t size)
{
    return BILGE_CALL(remove_roots(start, size), BILGE_INACTIVE);
}

/* Until bilge_resume no thread collects, so pointers may be hidden. Pauses nest. */
BILGE_INLINE int bilge_pause(void)
{
    return BILGE_CALL(pause(), BILGE_INACTIVE);
}

/* Ends one bilge_pause. */
BILGE_INLINE int bilge_resume(void)
{
    return BILGE_CALL(resume(), BILGE_INACTIVE);
}

#undef BILGE_CALL
#undef BILGE_INLINE
#undef BILGE_CAN_BE_LOADED

#ifdef __cplusplus
}
#endif

#endif
