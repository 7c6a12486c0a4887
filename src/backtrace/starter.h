/* The user's function behind a thread. A routine that ends in a jump, or that belongs to a library,
 * leaves stacks with no frame of the user's; those get that function as a frame.
 * Context: a thread of the program. */
#ifndef BILGE_BACKTRACE_STARTER_H
#define BILGE_BACKTRACE_STARTER_H

#include "backtrace/walk.h"

/* Each is like a return address, or zero. The first that is the user's counts. */
struct starter {
    uintptr_t routine, creator;
};

extern _Thread_local struct starter thread_starter __attribute__((visibility("hidden")));

/* Before the caller starts a thread with this routine and argument. */
void starter_announce(const struct call_frame *frame, uintptr_t routine, uintptr_t argument);

/* First thing on the new thread. */
void starter_adopt(uintptr_t routine, uintptr_t argument);

/* Adds the frame to a walk that has none of the user's. */
void starter_complete(struct walk *walk);

#endif
