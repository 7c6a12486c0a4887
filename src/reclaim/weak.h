/* Weak references, and why reading one never gives a dangling pointer.
 *
 * A collection judges the heap as it was at the stop, but applies its verdict later. Between the
 * two lies a window, in which a read can bring a lost block back. So `weak_window` counts through
 * three phases, and each side writes its own word before it reads the other's:
 *
 *   reader:    load the address; if open, read_in = window; check window and serial; else again
 *   collector: window = closing; read each read_in; spare what those reach; clear the rest; shut
 *
 * A read that ends while the window is shut has had the address in a register since before it
 * looked, so the next stop finds it there. One that ends while it is open is seen by the collector.
 * One that meets the closing waits for it, and then finds the verdict applied.
 * Context: a thread of the program; the window, the holder of the turn. */
#ifndef BILGE_RECLAIM_WEAK_H
#define BILGE_RECLAIM_WEAK_H

#include "reclaim/attachments.h"

/* Holds no pointer to the heap, and nothing points to it, so it may itself be freed or lost. */
struct bilge_weak {
    struct attachment *attachment;
    uint64_t serial;
    size_t offset;
};

enum { WINDOW_SHUT, WINDOW_OPEN, WINDOW_CLOSING, WINDOW_PHASES = 4 };

/* False if memory has run out. */
bool weak_init(struct bilge_weak *weak, struct block block, uintptr_t address);
void *weak_get(const struct bilge_weak *weak);

/* With the world stopped. */
void weak_open_window(void);

/* Makes readers wait. Returns what they have left in `read_in`, which grows by WINDOW_PHASES from
 * one window to the next. */
uint32_t weak_close_window(void);

/* From any phase. */
void weak_shut_window(void);

#endif
