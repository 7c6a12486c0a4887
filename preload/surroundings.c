/* Calls that change what the process may do or see. */
#include "backtrace/backtrace.h"
#include "interpose.h"
#include "malloc/operators.h"
#include "process/confinement.h"
#include "process/exec.h"
#include "process/heap_advice.h"
#include "process/memory_locks.h"
#include "process/process.h"
#include "resources/descriptors.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define BRACKETED(name, before, after)                                                             \
    long bracketed_##name(long a, long b, long c) __asm__(#name);                                  \
    EXPORT long bracketed_##name(long a, long b, long c)                                           \
    {                                                                                              \
        before();                                                                                  \
        long result = NEXT_NAMED(__typeof__(&bracketed_##name), #name)(a, b, c);                   \
        after();                                                                                   \
        return result;                                                                             \
    }

#define ALL_THREADS(name) BRACKETED(name, process_step_aside, process_step_back)
#define ONE_THREAD(name) BRACKETED(name, process_before_thread_change, process_after_thread_change)
#define NEW_ROOT(name) BRACKETED(name, process_before_new_root, process_after_new_root)

/* clang-format off */
ALL_THREADS(setuid) ALL_THREADS(seteuid) ALL_THREADS(setreuid) ALL_THREADS(setresuid)
ALL_THREADS(setgid) ALL_THREADS(setegid) ALL_THREADS(setregid) ALL_THREADS(setresgid)
ALL_THREADS(setgroups) ALL_THREADS(initgroups)
ONE_THREAD(unshare) ONE_THREAD(setns) ONE_THREAD(capset) ONE_THREAD(setfsuid) ONE_THREAD(setfsgid)
NEW_ROOT(chroot) NEW_ROOT(pivot_root)

EXPORT int close_range(unsigned first, unsigned last, int flags)
/* clang-format on */
{
    if (!(flags & (int)CLOSE_RANGE_CLOEXEC))
        descriptors_note_close_range(first, last);
    if (!(flags & (int)CLOSE_RANGE_UNSHARE))
        return REAL(close_range)(first, last, flags);
    process_before_thread_change();
    int result = REAL(close_range)(first, last, flags);
    process_after_thread_change();
    return result;
}

long control_process(long option, long a, long b, long c, long d) __asm__("prctl");

EXPORT long control_process(long option, long a, long b, long c, long d)
{
    confinement_begin_prctl((int)option, a, (const void *)b);
    long result = NEXT_NAMED(__typeof__(&control_process), "prctl")(option, a, b, c, d);
    confinement_end();
    return result;
}

#define ON_PAGES(name)                                                                             \
    long on_pages_##name(const void *start, size_t size, long a, long b) __asm__(#name);           \
    EXPORT long on_pages_##name(const void *start, size_t size, long a, long b)                    \
    {                                                                                              \
        heap_advice_before_change(start, size);                                                    \
        return NEXT_NAMED(__typeof__(&on_pages_##name), #name)(start, size, a, b);                 \
    }

/* clang-format off */
ON_PAGES(mprotect) ON_PAGES(pkey_mprotect) ON_PAGES(mlock) ON_PAGES(mlock2)

EXPORT int madvise(void *start, size_t size, int advice)
/* clang-format on */
{
    bool owes_zeros = heap_advice_before_madvise(start, size, advice);
    int result = REAL(madvise)(start, size, advice);
    if (result == 0 && owes_zeros)
        heap_advice_make_zeros(start, size);
    return result;
}

ssize_t advise_process(int process, const struct iovec *ranges, size_t count, int advice,
                       unsigned flags) __asm__("process_madvise");

/* By way of `syscall`, since glibc before 2.36 has no such function. */
EXPORT ssize_t advise_process(int process, const struct iovec *ranges, size_t count, int advice,
                              unsigned flags)
{
    return syscall(SYS_process_madvise, process, ranges, count, advice, flags);
}

EXPORT int mlockall(int flags)
{
    return memory_lock_all(REAL(mlockall), flags);
}

EXPORT int munlockall(void)
{
    memory_note_unlock_all();
    return REAL(munlockall)();
}

EXPORT int dlclose(void *handle)
{
    int result = REAL(dlclose)(handle);
    backtrace_forget_code();
    operators_forget_code();
    return result;
}

int control_file(int descriptor, int command, long argument) __asm__("fcntl");

EXPORT int control_file(int descriptor, int command, long argument)
{
    exec_note_fcntl(command);
    if (process_is_file_lock(command))
        process_before_file_lock(descriptor);
    __typeof__(&control_file) real = NEXT_NAMED(__typeof__(&control_file), "fcntl");
    if (command != F_DUPFD && command != F_DUPFD_CLOEXEC)
        return real(descriptor, command, argument);
    return WITH_ORIGIN(RECORD_BY_fcntl, descriptor_note_open, real(descriptor, command, argument));
}

EXPORT_ALIAS(fcntl64, fcntl);
