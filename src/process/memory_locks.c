#include "process/memory_locks.h"

#include "collect/spilling.h"
#include "heap/heap.h"
#include "heap/locked_pages.h"
#include "os/memory.h"
#include "os/syscall.h"
#include "process/process.h"
#include "roots/mappings.h"
#include "world/glibc.h"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>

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

static bool has_limit(void)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3] = { 0 };
    os_syscall(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    return limit.rlim_cur != RLIM_INFINITY && os_syscall(SYS_capget, &header, rights) == 0 &&
           !(rights[0].effective & CAP_TO_MASK(CAP_IPC_LOCK));
}

/* bilge's own mappings would use up the program's allowance. */
static bool lock_sparingly(int (*real)(int), int flags)
{
    struct locking locking = { .flags = flags };
    bool done =
        !(flags & MCL_CURRENT) || (arena_try(lock_programs_mappings, &locking) && locking.done);
    arena_release(&locking.arena);
    if (!done || (flags & MCL_FUTURE && real(flags & ~MCL_CURRENT) != 0)) {
        if (!locked_pages_flags)
            os_syscall(SYS_munlockall);
        return false;
    }
    os_map_unlocked(true);
    if (heap_space.size)
        heap_flush(true);
    locked_pages_start(flags);
    return true;
}

struct lock_request {
    int (*real)(int);
    int flags, error;
};

static void lock_all(void *argument)
{
    struct lock_request *request = argument;
    /* In a user namespace, the capability does not lift the limit. */
    bool limited = has_limit();
    if (limited && lock_sparingly(request->real, request->flags))
        return;
    if (request->real(request->flags) == 0)
        locked_pages_flags = request->flags;
    else if (limited || errno != ENOMEM || !lock_sparingly(request->real, request->flags))
        request->error = errno;
}

int memory_lock_all(int (*real)(int), int flags)
{
    int saved_errno = errno;
    if (process_is_vfork_child() || !(flags & (MCL_CURRENT | MCL_FUTURE)) ||
        flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT))
        return real(flags);
    struct lock_request request = { real, flags, 0 };
    spilling_excuse_use(lock_all, &request);
    errno = request.error ? request.error : saved_errno;
    return request.error ? -1 : 0;
}

void memory_note_unlock_all(void)
{
    locked_pages_flags = 0;
    os_map_unlocked(false);
}
