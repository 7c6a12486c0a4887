/* The stack of a call that makes a descriptor, a mapping or a thread.
 * Context: an interposer; also in a signal handler, a vfork child, or before the constructor. */
#ifndef BILGE_RESOURCES_ORIGIN_H
#define BILGE_RESOURCES_ORIGIN_H

#include "backtrace/backtrace.h"

/* `frame` is the interposer's, and must outlive each call that is given it. */
struct origin {
    const struct call_frame *frame;
    enum record_allocator call;
};

#define ORIGIN(call) ((struct origin){ CALL_FRAME(), (call) })

/* note(arguments..., origin), and never by a jump, which would end the frame. */
#define WITH_ORIGIN(call, note, ...)                                                               \
    ({                                                                                             \
        __auto_type noted_ = note(__VA_ARGS__, ORIGIN(call));                                      \
        __asm__ volatile("");                                                                      \
        noted_;                                                                                    \
    })

/* Context: the constructor. */
void origins_start(void);

/* False in a process that will not be examined, where the tables are left alone. */
bool origins_are_wanted(void);

/* STACK_UNKNOWN if it cannot be had at once: unlike malloc, these calls are made while other
 * threads are suspended, by a collector of the program's or by a crash handler. */
stack_id origin_stack(struct origin origin);

#endif
