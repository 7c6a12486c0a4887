#include "process/memory_locks.h"

#include "os/memory.h"
#include "os/syscall.h"
#include "process/process.h"
#include "roots/mappings.h"
#include "world/glibc.h"

#include <sys/mman.h>

struct locking {
    struct arena arena;
    int flags;
    bool done;
};

/* A mapping that cannot be accessed is locked, though the call fails. */
static void lock_programs_mappings(void *argument)
{
    struct locking *locking = argument;
    struct mappings mappings = { .arena = &locking->arena };
    locking->done = mappings_read(&mappings, false);
    vector_each(mapping, &mappings) {
        struct range range = mapping->range;
        if (os_window_overlaps(range.start, range_size(range)) ||
            range_holds(glibc_layout.own_data, range.start))
            continue;
        long error = os_syscall(SYS_mlock2, range.start, range_size(range),
                                locking->flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
        if (error && mapping->protection & PROT_WRITE)
            locking->done = false;
    }
}

int memory_lock_all(int (*real)(int), int flags)
{
    int saved_errno = errno;
    if (real(flags) == 0)
        return 0;
    if (errno != ENOMEM || process_is_vfork_child())
        return -1;
    struct locking locking = { .flags = flags };
    bool done = arena_try(lock_programs_mappings, &locking) && locking.done;
    arena_release(&locking.arena);
    if (!done) {
        os_syscall(SYS_munlockall);
        return -1;
    }
    os_map_unlocked();
    errno = saved_errno;
    return flags & MCL_FUTURE ? real(flags & ~MCL_CURRENT) : 0;
}
