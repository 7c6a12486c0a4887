/* Which memory the calling thread can read without a fault. Its own stack is probed once; anything
 * else may be unmapped at any time, and is probed at each use. Context: anywhere. */
#ifndef BILGE_BACKTRACE_READABLE_H
#define BILGE_BACKTRACE_READABLE_H

#include <stdbool.h>
#include <stdint.h>

struct span {
    uintptr_t start, size;
};

/* Whole pages around `address`; empty if it cannot be read. */
struct span readable_around(uintptr_t address);

/* The same for an address in a live frame, which may show that the thread's stack has grown. */
struct span readable_from_stack_pointer(uintptr_t sp);

bool readable_is_own_stack(uintptr_t address);

#endif
