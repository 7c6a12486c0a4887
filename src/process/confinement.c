#include "process/confinement.h"

#include "backtrace/readable.h"
#include "collect/check.h"
#include "collect/settings.h"
#include "heap/heap.h"
#include "options/options.h"
#include "os/filter.h"
#include "os/futex.h"
#include "os/task.h"
#include "process/process.h"
#include "process/signals.h"
#include "spill/store.h"
#include "world/stop_signal.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum need {
    SPILLING,  /* without it nothing is spilled, and then it is not made */
    OPTIONAL,  /* bilge copes with its failure, provided that it is not killed */
    DELIVERY,  /* for reaching the launcher */
    ESSENTIAL, /* for any check */
};

#define ANY(name, need)                                                                            \
    {                                                                                              \
        { SYS_##name, 0, { 0 } }, need                                                             \
    }
#define WITH(name, index, value, need)                                                             \
    {                                                                                              \
        { SYS_##name, 1 << (index), { [index] = (value) } }, need                                  \
    }

/* The calls that bilge makes of its own accord. A call that is listed more than once is allowed
 * only if all its forms are, and one that is not listed only if it is whatever its arguments. */
static const struct footprint {
    struct os_call_form form;
    enum need need;
} footprint[] = {
    /* clang-format off */
    { { SYS_mmap, 3 << 2, { [2] = PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE } }, ESSENTIAL },
    { { SYS_mmap, 3 << 2, { [2] = PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS } }, ESSENTIAL },
    ANY(munmap, ESSENTIAL), WITH(madvise, 2, MADV_DONTNEED, OPTIONAL),
    WITH(madvise, 2, MADV_HUGEPAGE, OPTIONAL), WITH(madvise, 2, OS_COLLAPSE_ADVICE, OPTIONAL),
    WITH(mprotect, 2, PROT_READ, OPTIONAL), WITH(mprotect, 2, PROT_NONE, OPTIONAL),

    WITH(futex, 1, FUTEX_WAIT_BITSET, ESSENTIAL), WITH(futex, 1, FUTEX_WAIT_BITSET_PRIVATE, ESSENTIAL),
    WITH(futex, 1, FUTEX_WAKE_PRIVATE, ESSENTIAL), ANY(clock_gettime, ESSENTIAL),
    ANY(getpid, ESSENTIAL), ANY(gettid, ESSENTIAL), ANY(getppid, OPTIONAL), ANY(nanosleep, OPTIONAL),
    ANY(rt_sigaction, ESSENTIAL), ANY(rt_sigprocmask, ESSENTIAL), ANY(rt_sigreturn, ESSENTIAL),
    ANY(rt_tgsigqueueinfo, ESSENTIAL), ANY(tgkill, ESSENTIAL), ANY(sigaltstack, OPTIONAL),
    ANY(restart_syscall, OPTIONAL), ANY(getpgrp, OPTIONAL),

    WITH(clone, 0, OS_TASK_FLAGS, OPTIONAL), WITH(clone, 0, CLONE_UNTRACED, OPTIONAL),
    WITH(clone, 0, OS_TASK_FLAGS | CLONE_FILES | CLONE_SETTLS, OPTIONAL),
    WITH(clone, 0, CLONE_VM, OPTIONAL), ANY(exit, OPTIONAL), ANY(wait4, OPTIONAL), ANY(kill, OPTIONAL),
    WITH(prctl, 0, PR_SET_NAME, OPTIONAL), WITH(prctl, 0, PR_SET_PDEATHSIG, OPTIONAL),
    WITH(prctl, 0, PR_GET_SECCOMP, OPTIONAL), ANY(close_range, OPTIONAL),

    ANY(openat, ESSENTIAL), ANY(read, ESSENTIAL), ANY(write, ESSENTIAL), ANY(close, ESSENTIAL),
    ANY(fstat, ESSENTIAL), ANY(newfstatat, ESSENTIAL), ANY(getdents64, ESSENTIAL),
    ANY(readlinkat, ESSENTIAL), ANY(pipe2, ESSENTIAL), WITH(ioctl, 1, FIONREAD, ESSENTIAL),
    ANY(pread64, OPTIONAL), ANY(poll, OPTIONAL), ANY(tee, OPTIONAL), ANY(fcntl, OPTIONAL),
    ANY(setsockopt, OPTIONAL), ANY(getsockname, OPTIONAL), ANY(timer_gettime, OPTIONAL),

    WITH(socket, 0, AF_UNIX, DELIVERY), ANY(connect, DELIVERY), ANY(getsockopt, DELIVERY),
    ANY(sendto, DELIVERY), ANY(sendmsg, DELIVERY), ANY(recvfrom, DELIVERY), ANY(ppoll, DELIVERY),

    ANY(readlink, OPTIONAL), ANY(getcwd, OPTIONAL), ANY(open, OPTIONAL), ANY(access, OPTIONAL),
    ANY(stat, OPTIONAL), ANY(getxattr, OPTIONAL), ANY(getuid, OPTIONAL), ANY(geteuid, OPTIONAL),
    ANY(getgid, OPTIONAL), ANY(getegid, OPTIONAL), ANY(prlimit64, OPTIONAL), ANY(dup2, OPTIONAL),
    WITH(socketpair, 0, AF_UNIX, OPTIONAL), ANY(shutdown, OPTIONAL), ANY(execve, OPTIONAL),

    { { SYS_mmap, 3 << 2, { [2] = PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE } }, SPILLING },
    { { SYS_mmap, 3 << 2, { [2] = PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE } }, ESSENTIAL },
    WITH(madvise, 2, MADV_NORMAL, SPILLING), WITH(madvise, 2, MADV_RANDOM, SPILLING),
    WITH(madvise, 2, MADV_PAGEOUT, SPILLING), WITH(prctl, 0, PR_GET_DUMPABLE, SPILLING),
    /* These also bring a chunk back that was spilled before the filter came. */
    WITH(madvise, 2, MADV_WILLNEED, OPTIONAL), WITH(madvise, 2, OS_POPULATE_ADVICE, OPTIONAL),
    WITH(madvise, 2, OS_POPULATE_READ_ADVICE, OPTIONAL),
    ANY(mremap, SPILLING), ANY(vmsplice, SPILLING), ANY(statfs, SPILLING), ANY(fstatfs, SPILLING),
    ANY(ftruncate, SPILLING), ANY(pwrite64, SPILLING), ANY(sync_file_range, SPILLING),
    ANY(fdatasync, SPILLING), ANY(fadvise64, SPILLING), ANY(uname, SPILLING),
    /* clang-format on */
};

struct foresight {
    struct os_call_set refused;
    bool fatal;     /* to a process that does not know of the filter */
    bool unlivable; /* even for one that does */
    bool stops_spilling;
};

static bool forbids_preload;
static _Thread_local void (*on_end)(void);

/* Strict mode has no filter, and allows nothing that bilge could use. */
static enum os_call_fate fate_under(const struct sock_fprog *filter,
                                    const struct os_call_form *form)
{
    return filter ? os_filter_foresee(filter, form) : OS_CALL_FATAL;
}

static struct foresight foresee(const struct sock_fprog *filter)
{
    struct foresight foresight = { 0 };
    struct os_call_set listed = { 0 };
    enum need least = process_options.launcher ? DELIVERY : ESSENTIAL;
    for (size_t i = 0; i < sizeof footprint / sizeof *footprint; i++) {
        enum os_call_fate fate = fate_under(filter, &footprint[i].form);
        if (footprint[i].need == SPILLING) {
            foresight.stops_spilling |= fate != OS_CALL_ALLOWED;
            foresight.fatal |= fate == OS_CALL_FATAL && collector_settings.spills;
            continue;
        }
        os_call_set_add(&listed, footprint[i].form.number);
        if (fate == OS_CALL_ALLOWED)
            continue;
        os_call_set_add(&foresight.refused, footprint[i].form.number);
        foresight.fatal |= fate == OS_CALL_FATAL;
        foresight.unlivable |= footprint[i].need >= least;
    }
    for (unsigned number = 0; number < OS_CALLS; number++)
        if (!os_call_set_has(&listed, number) &&
            fate_under(filter, &(struct os_call_form){ .number = (uint16_t)number }))
            os_call_set_add(&foresight.refused, number);
    return foresight;
}

/* Where glibc's malloc would go on with brk or with what it has, this one needs its addresses. */
static void map_ahead(void)
{
    if (!heap_space.size)
        jemalloc_free(jemalloc_malloc(1));
    for (size_t more = (size_t)4 << 30; more >= OS_HUGE_PAGE_SIZE; more /= 8) {
        size_t size = heap_space.size + 2 * more;
        if (os_map_ahead(heap_space.start + heap_space.size, more)) {
            os_map_ahead(HEAP_PAGE_TABLE, size / OS_PAGE_SIZE * sizeof(page_entry));
            os_map_ahead(HEAP_LARGE_TABLE, size / LARGE_SPACING * sizeof(struct large_record));
            os_map_private_ahead(more / 8);
            return;
        }
    }
}

static void stand_down(void)
{
    activity_stand_down("it installs a seccomp filter that forbids system calls that bilge needs; "
                        "turn its sandbox off to check it");
    if (activity_is_adopted() && process_options.detect_leaks)
        check_process(&(struct check_request){ .kind = RECORD_RUNNING, .replaces_last = true });
    activity_silence();
    signals_stop_catching();
    /* Even to return from an inspector's signal may be fatal. Threads need it for setuid. */
    if (__libc_single_threaded)
        stop_signal_ignore();
}

static void refuse(struct os_call_set *refused)
{
    /* Each of these is what ends or undoes the other. */
    if (os_call_set_has(refused, SYS_exit) || os_call_set_has(refused, SYS_wait4) ||
        os_call_set_has(refused, SYS_kill) || os_call_set_has(refused, SYS_poll) ||
        os_call_set_has(refused, SYS_close_range))
        os_call_set_add(refused, SYS_clone);
    if (os_call_set_has(refused, SYS_mmap) && !os_call_is_refused(SYS_mmap)) {
        os_call_set_add(refused, SYS_munmap);
        map_ahead();
    }
    for (unsigned number = 0; number < OS_CALLS; number++)
        if (os_call_set_has(refused, number))
            os_call_set_add(&os_refused_calls, number);
}

/* Libraries probe the kernel with calls that are bound to fail. With no instructions to copy, the
 * kernel says whether the caller may install a filter at all. */
static bool would_install(long call, long operation, long flags, const struct sock_fprog *filter)
{
    if (operation == SECCOMP_SET_MODE_STRICT)
        return call == SYS_prctl || (!flags && !filter);
    if (operation != SECCOMP_SET_MODE_FILTER || !filter)
        return false;
    if (!os_call_is_refused(SYS_rt_sigprocmask) &&
        (!readable_around((uintptr_t)filter).size ||
         !readable_around((uintptr_t)filter->filter).size))
        return false;
    struct sock_fprog empty = { .len = 1 };
    long error = call == SYS_prctl
                     ? os_syscall6(call, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (long)&empty, 0, 0, 0)
                     : os_syscall6(call, operation, flags, (long)&empty, 0, 0, 0);
    return error == -EINVAL && filter->len > 0 && filter->len <= BPF_MAXINSNS;
}

static void begin(long call, long operation, long flags, const void *filter)
{
    if (!would_install(call, operation, flags, filter))
        return;
    struct foresight foresight = foresee(operation == SECCOMP_SET_MODE_FILTER ? filter : NULL);
    if (thread_storage_shared) {
        if (foresight.fatal)
            activity_silence_vfork_child(true);
        return;
    }
    process_prepare();
    process_step_aside();
    on_end = process_step_back;
    forbids_preload |= foresight.fatal;
    if (foresight.unlivable && !activity_is_silenced())
        stand_down();
    if (foresight.stops_spilling)
        store_note_filter();
    refuse(&foresight.refused);
}

void confinement_begin_seccomp(int operation, int flags, const void *filter)
{
    begin(SYS_seccomp, operation, flags, filter);
}

static bool changes_rights(int option, long mode)
{
    return option == PR_SET_NO_NEW_PRIVS || option == PR_CAPBSET_DROP ||
           option == PR_SET_KEEPCAPS || option == PR_SET_SECUREBITS ||
           option == PR_SET_SPECULATION_CTRL ||
           (option == PR_CAP_AMBIENT && mode != PR_CAP_AMBIENT_IS_SET);
}

void confinement_begin_prctl(int option, long mode, const void *filter)
{
    if (changes_rights(option, mode) && !thread_storage_shared) {
        process_before_thread_change();
        on_end = process_after_thread_change;
    }
    if (option == PR_SET_DUMPABLE && mode == 0 && !thread_storage_shared)
        store_note_undumpable();
    if (option == PR_SET_SECCOMP && (mode == SECCOMP_MODE_STRICT || mode == SECCOMP_MODE_FILTER))
        begin(SYS_prctl,
              mode == SECCOMP_MODE_STRICT ? SECCOMP_SET_MODE_STRICT : SECCOMP_SET_MODE_FILTER, 0,
              filter);
}

void confinement_end(void)
{
    void (*step_back)(void) = on_end;
    on_end = NULL;
    if (step_back)
        step_back();
}

bool confinement_forbids_preload(void)
{
    return forbids_preload;
}
