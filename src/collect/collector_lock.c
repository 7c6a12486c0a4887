#include "collect/collector_lock.h"

#include "base/after_fork.h"
#include "os/futex.h"
#include "world/safepoint.h"

static _Atomic uint32_t holder, urgent_waiters;

bool collector_lock_acquire(bool urgent)
{
    uint32_t self = (uint32_t)os_syscall(SYS_gettid), other = 0;
    if (holder == self)
        return false;
    urgent_waiters += urgent;
    while (!atomic_compare_exchange_strong(&holder, &other, self)) {
        safepoint_wait(&holder, other, OS_FOREVER);
        other = 0;
    }
    urgent_waiters -= urgent;
    return true;
}

void collector_lock_release(void)
{
    ASSERT(collector_lock_is_mine());
    holder = 0;
    os_futex_wake(&holder, OS_EVERYONE);
}

bool collector_lock_is_mine(void)
{
    return holder == (uint32_t)os_syscall(SYS_gettid);
}

bool collector_lock_is_wanted_urgently(void)
{
    return urgent_waiters > 0;
}

AFTER_FORK(forget_holder)
{
    holder = urgent_waiters = 0;
}
