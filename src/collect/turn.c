#include "collect/turn.h"

#include "os/futex.h"
#include "world/safepoint.h"

static _Atomic uint32_t holder, urgent_waiters;

bool turn_take(bool urgent)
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

void turn_give(void)
{
    holder = 0;
    os_futex_wake(&holder, OS_EVERYONE);
}

bool turn_is_wanted_urgently(void)
{
    return urgent_waiters > 0;
}

void turn_after_fork(void)
{
    holder = urgent_waiters = 0;
}
