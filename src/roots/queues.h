/* Pointers in queues that the kernel lets nobody peek: signals and message queues. bilge notes them
 * as the program sends them, and they are roots until their queue is seen empty.
 * Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_ROOTS_QUEUES_H
#define BILGE_ROOTS_QUEUES_H

#include "base/range.h"

#include <signal.h>
#include <stddef.h>

enum queue_kind {
    QUEUE_SIGNAL = 1,    /* known by the signal's number */
    QUEUE_SYSTEM_V,      /* by its id */
    QUEUE_POSIX,         /* by a descriptor */
    QUEUE_FUTURE_SIGNAL, /* which libc or the kernel will send when something has happened */
    QUEUE_NOTIFICATION,  /* of mq_notify, whose value the kernel holds meanwhile */
};

/* From now on, pointers into these pages, or to their end, are noted too. One caller at a time. */
void queues_also_seek(struct range mapping);

/* Comes after the sending, or a collection in between would see an empty queue and forget it. */
void queues_note(enum queue_kind kind, int id, const void *bytes, size_t size);

/* Comes before a request for this event, which may be NULL. */
void queues_note_event(const struct sigevent *event);

#endif
