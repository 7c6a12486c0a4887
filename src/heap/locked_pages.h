/* After mlockall, when the limit on locked memory is too small for all that bilge maps, the pages
 * that hold blocks are locked one by one. Those that do not fit, where glibc's malloc would have
 * failed, stay unlocked. Context: as heap.h. */
#ifndef BILGE_HEAP_LOCKED_PAGES_H
#define BILGE_HEAP_LOCKED_PAGES_H

#include "os/memory.h"

/* As given to mlockall; zero after munlockall. */
extern _Atomic int locked_pages_flags __attribute__((visibility("hidden")));

/* Locks the pages that hold blocks now, and with MCL_FUTURE those that come to. */
void locked_pages_start(int flags);

void locked_pages_change(uintptr_t start, size_t size, bool used);

/* Call when whole pages come to hold blocks, or cease to. */
static inline void locked_pages_note(uintptr_t start, size_t size, bool used)
{
    if (__builtin_expect(locked_pages_flags, 0))
        locked_pages_change(start, size, used);
}

#endif
