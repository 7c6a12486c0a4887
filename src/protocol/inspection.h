/* How `bilge inspect` talks to a process.
 *
 * The inspector sends CONTROL_SIGNAL with SI_QUEUE and CONTROL_KNOCK, once. The process then starts
 * a thread named CONTROL_THREAD, with a descriptor table of its own, and the inspector opens that
 * thread's descriptors through /proc. So the kernel decides who may ask, as it does for a debugger,
 * and no file, port or namespace is involved.
 *
 * Requests go into a pipe. Each reply appears whole, as a memory file that is named for its
 * request, so the process never waits for an inspector. */
#ifndef BILGE_PROTOCOL_INSPECTION_H
#define BILGE_PROTOCOL_INSPECTION_H

#include <stdint.h>

#define CONTROL_THREAD "bilge-control"
/* Followed by the request's serial number, in hexadecimal. */
#define CONTROL_REPLY_NAME "bilge-reply-"

enum {
    CONTROL_SIGNAL = 33,
    CONTROL_KNOCK = 0x62696c67,
    CONTROL_REQUEST_DESCRIPTOR = 0,
    CONTROL_FIRST_REPLY_DESCRIPTOR = 4,
    CONTROL_REPLIES = 8,
};

enum control_order { CONTROL_REPORT = 1, CONTROL_COLLECT_AND_REPORT, CONTROL_FORGET_REPLY };

struct control_request {
    uint32_t knock, order;
    uint64_t serial;
    uint64_t why;
    uint32_t study, cycles;
};

enum control_status {
    CONTROL_DONE = 1,
    CONTROL_NOT_COLLECTING,
    CONTROL_INTERRUPTED, /* worth asking again */
    CONTROL_NO_MEMORY,
};

/* Followed by the process's suppression files, each ended by a NUL, and then by its record. */
struct control_reply {
    uint32_t status;
    uint32_t paths_size;
};

#endif
