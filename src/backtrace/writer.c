#include "backtrace/writer.h"

#include "base/lock.h"
#include "os/clock.h"
#include "os/task.h"

static struct lock lock;
static _Thread_local volatile bool entered, held_for_fork;

_Thread_local volatile int writer_patience = WRITER_ENDLESS_PATIENCE;

static bool wait_for_lock(void)
{
    if (writer_patience == WRITER_ENDLESS_PATIENCE) {
        lock_acquire(&lock);
        return true;
    }
    for (; !lock_try(&lock); writer_patience--) {
        if (writer_patience == 0)
            return false;
        os_sleep(OS_MILLISECOND / 10);
    }
    return true;
}

bool writer_enter(void)
{
    if (entered)
        return false;
    entered = true;
    if (!held_for_fork && !wait_for_lock())
        entered = false;
    return entered;
}

void writer_leave(void)
{
    if (!held_for_fork)
        lock_release(&lock);
    entered = false;
}

void writer_before_fork(void)
{
    if (!writer_enter())
        return;
    held_for_fork = true;
    entered = false;
}

void writer_after_fork(void)
{
    if (!held_for_fork)
        return;
    entered = true;
    held_for_fork = false;
    writer_leave();
}
