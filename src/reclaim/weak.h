/* Weak references, and why reading one never gives a dangling pointer.
 *
 * A collection judges the heap as it was at the stop, but applies its result later. Between the
 * two lies a window, in which a read can bring a lost block back. So `weak_window` counts through
 * three phases, and each side writes its own word before it reads the other's:
 *
 *   reader:    load the address; if open, read_in = window; check window and serial; else again
 *   collector: window = blocking; read each read_in; spare what those reach; clear the rest; end
 *
 * A read that ends while there is no window has had the address in a register since before it
 * looked, so the next stop finds it there. One that ends while it is open is seen by the collector.
 * One that is blocked waits for the end, and then finds the result applied.
 * Context: a thread of the program; the window, the holder of the collector lock. */
#ifndef BILGE_RECLAIM_WEAK_H
#define BILGE_RECLAIM_WEAK_H

#include "reclaim/attachments.h"

/* Holds no pointer to the heap, and nothing points to it, so it may itself be freed or lost. */
struct bilge_weak {
    struct attachment *attachment;
    uint64_t serial;
    size_t offset;
};

enum { WINDOW_ENDED, WINDOW_OPEN, WINDOW_BLOCKING, WINDOW_PHASES = 4 };

/* False if memory has run out. */
bool weak_init(struct bilge_weak *weak, struct block block, uintptr_t address);
void *weak_get(const struct bilge_weak *weak);

/* With the world stopped. */
void weak_open_window(void);

/* Makes readers wait. Returns what they have left in `read_in`, which grows by WINDOW_PHASES from
 * one window to the next. */
uint32_t weak_block_readers(void);

/* From any phase. */
void weak_end_window(void);

#endif
