#include "backtrace/readable.h"

#include "os/memory.h"
#include "os/syscall.h"

#include <errno.h>

enum { LARGEST_GROWTH = 8 << 20 };

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier): glibc's */

/* Pages from `low` to `high` are readable for as long as the thread lives. */
static _Thread_local struct {
    uintptr_t low, high;
    bool complete; /* a guard page lies below */
} own;

/* The kernel reads the set before it finds fault with the first argument, and changes nothing. */
static bool probe(uintptr_t page)
{
    return page && os_syscall(SYS_rt_sigprocmask, -1, page, 0, sizeof(uint64_t)) == -EINVAL;
}

bool readable_is_own_stack(uintptr_t address)
{
    return own.low && own.low <= address && address < own.high;
}

static struct span span_around(uintptr_t address)
{
    if (readable_is_own_stack(address))
        return (struct span){ own.low, own.high - own.low };
    return (struct span){ align_down(address, OS_PAGE_SIZE), OS_PAGE_SIZE };
}

struct span readable_around(uintptr_t address)
{
    if (readable_is_own_stack(address) || probe(align_down(address, OS_PAGE_SIZE)))
        return span_around(address);
    return (struct span){ 0 };
}

/* glibc keeps a thread's descriptor at the top of its stack, except for the first thread's. */
static uintptr_t top_of_own_stack(void)
{
    bool first = os_syscall(SYS_gettid) == os_syscall(SYS_getpid);
    return (uintptr_t)(first ? __libc_stack_end : __builtin_thread_pointer());
}

struct span readable_from_stack_pointer(uintptr_t sp)
{
    if (!own.low) {
        own.high = align_up(top_of_own_stack(), OS_PAGE_SIZE);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        own.low = own.high;
    }
    for (uintptr_t low = own.low; sp < low && low - sp <= LARGEST_GROWTH && !own.complete;) {
        low -= OS_PAGE_SIZE;
        if (probe(low))
            own.low = low;
        else
            own.complete = true;
    }
    return span_around(sp);
}
