/* The system as jemalloc sees it. This confines it to the heap's range, keeps it from the program's
 * settings and errno, and keeps other preloaded libraries from being called inside malloc. */
#include "base/lock.h"
#include "heap/jemalloc.h"
#include "heap/space.h"
#include "os/clock.h"
#include "os/syscall.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* From 5.3.1 it would zero its own thread caches by memset. Without the purge, they would lie under
 * the page entries of old blocks, and be scanned. */
#if JEMALLOC_VERSION_MAJOR * 10000 + JEMALLOC_VERSION_MINOR * 100 + JEMALLOC_VERSION_BUGFIX >= 50301
#define ZERO_BY_PURGING "calloc_madvise_threshold:0,"
#else
#define ZERO_BY_PURGING ""
#endif

/* jemalloc never gives back its record of a slab, which for a slab of one page is 3% of the heap's
 * peak. So the classes that would have such slabs get four pages. */
const char *jemalloc_malloc_conf =
    ZERO_BY_PURGING "dss:disabled,slab_sizes:32-32:4|64-64:4|128-128:4|256-256:4|"
                    "512-512:4|1024-1024:4|2048-2048:4|4096-4096:4|8192-8192:4";

struct fork_handlers jemalloc_fork_handlers;

void *jemalloc_host_mmap(void *address, size_t size, int protection, int flags);
int jemalloc_host_munmap(void *address, size_t size);
int jemalloc_host_madvise(void *address, size_t size, int advice);
long jemalloc_host_syscall(long number, long first, void *buffer, size_t size);
int jemalloc_host_clock_gettime(clockid_t clock, struct timespec *time);
char *jemalloc_host_getenv(void);
long jemalloc_host_readlink(void);
int jemalloc_host_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
int jemalloc_host_lock(struct lock *lock);
int jemalloc_host_trylock(struct lock *lock);
int jemalloc_host_unlock(struct lock *lock);
void *jemalloc_host_bind_arena(void *thread_state, bool internal);
void jemalloc_host_unused(void);

/* jemalloc names an address only to commit or decommit it, and the heap stays committed. */
void *jemalloc_host_mmap(void *address, size_t size, int protection, int flags)
{
    if (!address)
        address = heap_space_extend(size);
    else if (!(flags & MAP_FIXED) || protection == PROT_NONE)
        address = NULL;
    return address ? address : MAP_FAILED;
}

int jemalloc_host_munmap(void *address, size_t size)
{
    heap_space_purge(address, size);
    return 0;
}

int jemalloc_host_madvise(void *address, size_t size, int advice)
{
    return advice == MADV_DONTNEED && heap_space_purge(address, size) ? 0 : -1;
}

/* At start jemalloc reads two kernel settings. It is told that the kernel overcommits, since
 * otherwise it splits its mappings without bound, and nothing of huge pages. */
long jemalloc_host_syscall(long number, long first, void *buffer, size_t size)
{
    enum { SETTING = INT32_MAX };
    if (number == SYS_open)
        return strstr((const char *)first, "overcommit_memory") ? SETTING : -1;
    if ((int)first != SETTING)
        return number == SYS_write ? os_syscall(number, first, buffer, size) : -1;
    if (number != SYS_read)
        return 0;
    *(char *)buffer = '0';
    return 1;
}

int jemalloc_host_clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = os_timespec(os_clock(clock));
    return 0;
}

char *jemalloc_host_getenv(void)
{
    return NULL;
}

long jemalloc_host_readlink(void)
{
    return -1;
}

int jemalloc_host_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    jemalloc_fork_handlers = (struct fork_handlers){ before, in_parent, in_child };
    return 0;
}

/* These use the first word of a pthread_mutex_t, which starts as zero. */
int jemalloc_host_lock(struct lock *lock)
{
    lock_acquire(lock);
    return 0;
}

int jemalloc_host_trylock(struct lock *lock)
{
    return lock_try(lock) ? 0 : EBUSY;
}

int jemalloc_host_unlock(struct lock *lock)
{
    lock_release(lock);
    return 0;
}

/* jemalloc crashes in a thread whose first call finds no memory for a new arena. From then on,
 * threads share the arenas that exist. */
void *jemalloc_host_bind_arena(void *thread_state, bool internal)
{
    void *arena;
    while (!(arena = jemalloc_bind_arena(thread_state, internal))) {
        unsigned count = 1;
        while (count < jemalloc_arena_limit && jemalloc_arenas[count])
            count++;
        jemalloc_arena_limit = count;
    }
    return arena;
}

void jemalloc_host_unused(void)
{
    __builtin_trap();
}

#define UNUSED_BY_JEMALLOC(name)                                                                   \
    void jemalloc_host_##name(void) __attribute__((alias("jemalloc_host_unused")))
UNUSED_BY_JEMALLOC(exp);
UNUSED_BY_JEMALLOC(log);
UNUSED_BY_JEMALLOC(round);
UNUSED_BY_JEMALLOC(backtrace);
UNUSED_BY_JEMALLOC(get_ip);
