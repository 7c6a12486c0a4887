/* Waiting for a word to change. Context: anywhere. */
#ifndef BILGE_OS_FUTEX_H
#define BILGE_OS_FUTEX_H

#include "os/clock.h"
#include "os/syscall.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stddef.h>

enum { OS_EVERYONE = INT_MAX };

/* Sleeps while the word holds `value`, and may wake early. False once `deadline` has passed. */
static inline bool os_futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline)
{
    struct timespec until = os_timespec(deadline);
    return os_syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value,
                      deadline == OS_FOREVER ? NULL : &until, 0,
                      FUTEX_BITSET_MATCH_ANY) != -ETIMEDOUT;
}

static inline void os_futex_wake(_Atomic uint32_t *word, int waiters)
{
    os_syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, waiters);
}

#endif
