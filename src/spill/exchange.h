/* Puts a prepared mapping in a chunk's place, without losing a write. This is the one step of
 * spilling that could harm the program. The mapping was made from an image of the chunk while the
 * program ran, so the chunk may have changed since, and the kernel may write to it at any moment.
 *
 * Invariants:
 *  1. The world is stopped, and no parked thread works in the chunk (hazards.c). So no instruction
 *     of the program's sees the chunk until the exchange is over; only system calls can.
 *  2. No page of it is pinned (hazards.c). So each write goes through the page tables.
 *  3. The chunk is plain private memory (hazards.c). So the new mapping is like the old in all but
 *     where its pages come from.
 *  4. Each old page is this process's alone, and a pipe holds that very page across the exchange.
 *     So a write by the kernel either comes later and lands in the new mapping, or comes earlier
 *     and can be read from the pipe.
 *  5. The new mapping equals the image, and the old one did after the pipe had its pages. So what
 *     differs in the pipe afterwards is just the writes of that instant. They are made again.
 *  6. The chunk is flagged CHUNK_ON_FILE before any page of it is, so a purge or MADV_DONTNEED is
 *     never taken to have left zeros. The way back is counted in chunk_restorations.
 *  7. A failure at any step leaves each page either old or new, and both have the right bytes.
 *
 * Context: a worker with descriptors of its own. */
#ifndef BILGE_SPILL_EXCHANGE_H
#define BILGE_SPILL_EXCHANGE_H

#include "heap/chunks.h"

enum { EXCHANGE_PIECE = 1 << 20 };

struct exchanger {
    int pipe[2];
    size_t piece; /* what the pipe holds */
    char *old_bytes;
    bool is_spoilt; /* a call has failed, and the pipe may not be empty */
};

struct exchange {
    size_t chunk;
    char *image;
    uintptr_t prepared;
    bool to_file;
    struct range part;        /* the whole chunk, unless only some pages come back */
    struct page_set resident; /* in the prepared mapping, so they can be brought up to date */
};

/* Inside arena_try. The pipe is closed with the worker's other descriptors. */
bool exchanger_open(struct exchanger *exchanger, struct arena *arena);

/* Fills in the image, while the program runs. Returns 0 or -errno; the exchanger is then spoilt. */
long exchange_take_image(struct exchanger *exchanger, struct exchange *exchange);

enum exchange_result {
    EXCHANGE_DONE,
    EXCHANGE_CHANGED, /* pages that are not resident were written; they are marked hot */
    EXCHANGE_FAILED,  /* the exchanger is spoilt */
};

/* With the world stopped, and no hazard in the chunk. */
enum exchange_result exchange_commit(struct exchanger *exchanger, struct exchange *exchange);

/* Makes the writes that turned `image` into `old` again in `place`, which equalled the image a
 * moment ago. A byte that has been written there since is the later one, and stays. */
void exchange_replay(char *place, const char *old, const char *image, size_t size);

#endif
