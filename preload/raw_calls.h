/* A system call that the program makes through libc's `syscall`. Context: that interposer. */
#ifndef BILGE_PRELOAD_RAW_CALLS_H
#define BILGE_PRELOAD_RAW_CALLS_H

#include "backtrace/walk.h"

struct raw_call {
    long number, with[6];
    uintptr_t callers_roots; /* OS_PUSHED_REGISTERS of the interposer */
};

typedef long raw_maker(const struct raw_call *call);

/* Whether it opens or closes a descriptor, or maps or unmaps memory. */
bool raw_call_changes_resources(const struct raw_call *call);

/* Has `make` make such a call, and notes what it did. `frame` is the interposer's. */
long raw_call_make_noted(const struct raw_call *call, raw_maker *make,
                         const struct call_frame *frame);

#endif
