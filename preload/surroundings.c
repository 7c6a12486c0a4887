/* Calls that change what the process may do or see. */
#include "backtrace/backtrace.h"
#include "interpose.h"
#include "os/memory.h"
#include "os/procfs.h"
#include "runtime/process.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

/* libc applies these only to the threads that it knows, or the kernel allows them only to one. */
#define ALONE(name)                                                                                \
    long alone_##name(long a, long b, long c) __asm__(#name);                                      \
    EXPORT long alone_##name(long a, long b, long c)                                               \
    {                                                                                              \
        process_step_aside();                                                                      \
        long result = NEXT_NAMED(__typeof__(&alone_##name), #name)(a, b, c);                       \
        process_step_back();                                                                       \
        return result;                                                                             \
    }

/* clang-format off */
ALONE(unshare) ALONE(setns) ALONE(capset) ALONE(setgroups) ALONE(initgroups)
ALONE(setuid) ALONE(setreuid) ALONE(setresuid) ALONE(setgid) ALONE(setregid) ALONE(setresgid)
    /* clang-format on */

    EXPORT int close_range(unsigned first, unsigned last, int flags)
{
    if (!(flags & (int)CLOSE_RANGE_UNSHARE))
        return REAL(close_range)(first, last, flags);
    process_step_aside();
    int result = REAL(close_range)(first, last, flags);
    process_step_back();
    return result;
}

EXPORT int chroot(const char *path)
{
    if (!process_is_vfork_child())
        procfs_hold();
    return REAL(chroot)(path);
}

/* Nothing in bilge's window is a root, so a mere hint must not put the program's memory there. */
EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (!(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) &&
        os_window_overlaps((uintptr_t)address, size))
        address = NULL;
    return REAL(mmap)(address, size, protection, flags, file, offset);
}

EXPORT_ALIAS(mmap64, mmap);

EXPORT int dlclose(void *handle)
{
    int result = REAL(dlclose)(handle);
    backtrace_forget_code();
    return result;
}
