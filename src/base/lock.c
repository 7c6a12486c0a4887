#include "base/lock.h"

#include "os/futex.h"

enum { UNLOCKED, LOCKED, CONTENDED };

_Thread_local volatile uint32_t locks_held;

bool lock_try(struct lock *lock)
{
    uint32_t expected = UNLOCKED;
    locks_held++;
    if (atomic_compare_exchange_strong(&lock->state, &expected, LOCKED))
        return true;
    locks_held--;
    return false;
}

void lock_acquire(struct lock *lock)
{
    if (lock_try(lock))
        return;
    locks_held++;
    while (atomic_exchange(&lock->state, CONTENDED) != UNLOCKED)
        os_futex_wait(&lock->state, CONTENDED, OS_FOREVER);
}

void lock_release(struct lock *lock)
{
    if (atomic_exchange(&lock->state, UNLOCKED) == CONTENDED)
        os_futex_wake(&lock->state, 1);
    locks_held--;
}
