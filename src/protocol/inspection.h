/* How `bilge inspect` talks to a process.
 *
 * The inspector sends INSPECTION_SIGNAL with SI_QUEUE and INSPECTION_MAGIC, once. The process then
 * starts a thread named INSPECTION_THREAD, with a descriptor table of its own, and the inspector
 * opens that thread's descriptors through /proc. So the kernel decides who may ask, as it does for
 * a debugger, and no file, port or namespace is involved.
 *
 * Requests go into a pipe. Each reply appears whole, as a memory file that is named for its
 * request, so the process never waits for an inspector. */
#ifndef BILGE_PROTOCOL_INSPECTION_H
#define BILGE_PROTOCOL_INSPECTION_H

#include <stdint.h>

#define INSPECTION_THREAD "bilge-control"
/* Followed by the request's serial number, in hexadecimal. */
#define INSPECTION_REPLY_NAME "bilge-reply-"

enum {
    INSPECTION_SIGNAL = 33,
    INSPECTION_MAGIC = 0x62696c67,
    INSPECTION_REQUEST_DESCRIPTOR = 0,
    INSPECTION_FIRST_REPLY_DESCRIPTOR = 4,
    INSPECTION_REPLIES = 8,
};

enum inspection_order {
    INSPECTION_REPORT = 1,
    INSPECTION_COLLECT_AND_REPORT,
    INSPECTION_FORGET_REPLY
};

struct inspection_request {
    uint32_t magic, order;
    uint64_t serial;
    uint64_t why;
    uint32_t profile, cycles;
};

enum inspection_status {
    INSPECTION_DONE = 1,
    INSPECTION_NOT_COLLECTING,
    INSPECTION_INTERRUPTED, /* worth asking again */
    INSPECTION_NO_MEMORY,
};

/* Followed by the process's suppression files, each ended by a NUL, and then by its record. */
struct inspection_reply {
    uint32_t status;
    uint32_t paths_size;
};

#endif
