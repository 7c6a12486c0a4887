/* What a program can attach to a block: a finalizer, weak references, the mark of disposal. Such a
 * block is never in the plain state, so only the slow paths of free and realloc look here.
 *
 * Attachments are reused and never move or go away, so a snapshot or a stale weak reference may
 * read any of them at any time. `block` is written last and cleared first, since a stop can land
 * anywhere. Changes need the lock, which comes after the collector lock and before jemalloc's
 * locks. Context: a thread of the program, unless a call says otherwise. */
#ifndef BILGE_RECLAIM_ATTACHMENTS_H
#define BILGE_RECLAIM_ATTACHMENTS_H

#include "heap/block.h"

typedef void finalizer_function(void *block, void *data);
typedef uint32_t attachment_id;

enum { ATTACHMENT_NONE = 0, ATTACHMENTS_PER_CHUNK = 1 << 15, ATTACHMENT_CHUNKS = 1 << 14 };

struct attachment {
    _Atomic uintptr_t block; /* zero if it is spare, or was freed while in the queue */
    _Atomic uint64_t serial; /* a weak reference holds while it has this number */
    finalizer_function *_Atomic finalizer;
    union {
        void *data;
        struct {
            uint32_t lost_in, checksum;
        } stream; /* if `closes_stream` */
    };
    _Atomic uint32_t read_in; /* the last window in which a weak reference was read */
    uint32_t farthest_weak;   /* offset; it saturates */
    attachment_id next;       /* in the finalizers' queue, or among the spares */
    bool has_weak, queued, disposed, closes_stream;
};

struct attachment_table {
    _Atomic attachment_id last; /* none above it has ever been used */
    struct attachment *chunks[ATTACHMENT_CHUNKS];
};

extern struct attachment_table attachments __attribute__((visibility("hidden")));

static inline struct attachment *attachment_at(attachment_id id)
{
    return &attachments.chunks[id / ATTACHMENTS_PER_CHUNK][id % ATTACHMENTS_PER_CHUNK];
}

void attachments_lock(void);
void attachments_unlock(void);

/* For the holder of the collector lock, which a signal handler may be waiting for while its thread
 * has the lock. False after a while. */
bool attachments_lock_if_possible(void);

/* The attachment of the block at `start`, or NULL. Context: anywhere. */
struct attachment *attachment_find(uintptr_t start);
attachment_id attachment_id_of(uintptr_t start);

/* With the lock held. The first finds or makes one, and gives NULL if memory has run out. */
struct attachment *attachment_make(struct block block);
void attachment_clear_weak(struct attachment *attachment);
void attachment_drop_if_empty(attachment_id id);

/* These take the lock, if there is anything attached. The block has been freed, or has been given
 * another size and perhaps another place. */
void attachments_forget(uintptr_t start);
void attachments_follow(uintptr_t old_start, uintptr_t start, size_t requested);

#endif
