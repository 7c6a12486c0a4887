/* A mutex that owes nothing to libc, whose own locks skip their atomics until it has started a
 * thread itself. Zero is unlocked. Context: anywhere that the holder cannot be this thread. */
#ifndef BILGE_BASE_LOCK_H
#define BILGE_BASE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct lock {
    _Atomic uint32_t state;
};

/* How many this thread holds or waits for, so that a signal handler can tell what it interrupted.
 */
extern _Thread_local volatile uint32_t locks_held __attribute__((visibility("hidden")));

bool lock_try(struct lock *lock);
void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);

#endif
