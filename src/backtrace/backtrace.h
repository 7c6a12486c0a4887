/* The stack of an allocation, as an id in the depot. Leaves errno alone and never calls malloc.
 * Context: a thread of the program, inside an interposer. */
#ifndef BILGE_BACKTRACE_BACKTRACE_H
#define BILGE_BACKTRACE_BACKTRACE_H

#include "backtrace/depot.h"

#include <stdint.h>

/* Where an interposer's frame pointer points. The caller's stack pointer is just past it. */
struct call_frame {
    uintptr_t caller_rbp;
    uintptr_t return_address;
};

#define CALL_FRAME() ((const struct call_frame *)__builtin_frame_address(0))

/* What one thread remembers. All zero is empty; a later thread may take it over as it is. */
struct backtrace_memo {
    void *table;
};

/* `frame` must stay intact during the call, so the interposer cannot make this a tail call. */
stack_id backtrace_capture(struct backtrace_memo *memo, const struct call_frame *frame,
                           enum record_allocator allocator);

/* Call after a module may have been unloaded. */
void backtrace_forget_code(void);

/* For pthread_atfork. The child starts a new generation of ids. */
void backtrace_before_fork(void);
void backtrace_after_fork_in_parent(void);
void backtrace_after_fork_in_child(void);

#endif
