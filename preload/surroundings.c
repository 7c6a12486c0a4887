/* Calls that change what the process may do or see. */
#include "backtrace/backtrace.h"
#include "interpose.h"
#include "malloc/operators.h"
#include "process/confinement.h"
#include "process/memory_locks.h"
#include "process/process.h"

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
    process_before_new_root();
    return REAL(chroot)(path);
}

EXPORT int pivot_root(const char *root, const char *old_root);

EXPORT int pivot_root(const char *root, const char *old_root)
{
    process_before_new_root();
    return REAL(pivot_root)(root, old_root);
}

long control_process(long option, long a, long b, long c, long d) __asm__("prctl");

EXPORT long control_process(long option, long a, long b, long c, long d)
{
    confinement_begin_prctl((int)option, a, (const void *)b);
    long result = NEXT_NAMED(__typeof__(&control_process), "prctl")(option, a, b, c, d);
    confinement_end();
    return result;
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    return REAL(mmap)(process_place_mapping(address, size, flags), size, protection, flags, file,
                      offset);
}

EXPORT_ALIAS(mmap64, mmap);

EXPORT int mlockall(int flags)
{
    return memory_lock_all(REAL(mlockall), flags);
}

EXPORT int dlclose(void *handle)
{
    int result = REAL(dlclose)(handle);
    backtrace_forget_code();
    operators_forget_code();
    return result;
}
