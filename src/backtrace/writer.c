#include "backtrace/writer.h"

#include "base/lock.h"

static struct lock lock;
static _Thread_local volatile bool entered, held_for_fork;

bool writer_enter(void)
{
    if (entered)
        return false;
    entered = true;
    if (!held_for_fork)
        lock_acquire(&lock);
    return true;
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
