/* libc's `syscall`, which leads past every other interposer. */
#include "interpose.h"
#include "parked.h"
#include "process/confinement.h"
#include "process/ending.h"
#include "process/exec.h"
#include "process/heap_advice.h"
#include "process/memory_locks.h"
#include "process/process.h"
#include "process/signals.h"
#include "raw_calls.h"
#include "roots/queues.h"
#include "world/call_number.h"
#include "world/interruption.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <unistd.h>

/* How many arguments each call that can wait has, plus one. */
static const uint8_t waiting_calls[] = {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a designator */
#define WAITS(name, count) [SYS_##name] = ((count) + 1)
    /* clang-format off */
    WAITS(nanosleep, 2), WAITS(clock_nanosleep, 4), WAITS(pause, 0),
    WAITS(rt_sigsuspend, 2), WAITS(rt_sigtimedwait, 4),
    WAITS(poll, 3), WAITS(ppoll, 5), WAITS(select, 5), WAITS(pselect6, 6),
    WAITS(epoll_wait, 4), WAITS(epoll_pwait, 6), WAITS(epoll_pwait2, 6),
    WAITS(read, 3), WAITS(readv, 3), WAITS(pread64, 4), WAITS(preadv, 5), WAITS(preadv2, 6),
    WAITS(write, 3), WAITS(writev, 3), WAITS(pwrite64, 4), WAITS(pwritev, 5), WAITS(pwritev2, 6),
    WAITS(sendfile, 4), WAITS(copy_file_range, 6), WAITS(splice, 6), WAITS(tee, 4),
    WAITS(vmsplice, 4), WAITS(getrandom, 3), WAITS(fsync, 1), WAITS(fdatasync, 1), WAITS(flock, 2),
    WAITS(accept, 3), WAITS(accept4, 4), WAITS(connect, 3), WAITS(recvfrom, 6), WAITS(recvmsg, 3),
    WAITS(recvmmsg, 5), WAITS(sendto, 6), WAITS(sendmsg, 3), WAITS(sendmmsg, 4),
    WAITS(semop, 3), WAITS(semtimedop, 4), WAITS(msgrcv, 5), WAITS(mq_timedreceive, 5),
    WAITS(wait4, 4), WAITS(waitid, 5), WAITS(futex_waitv, 5),
    WAITS(io_getevents, 5), WAITS(io_pgetevents, 6), WAITS(io_uring_enter, 6),
/* clang-format on */
#undef WAITS
};

/* The number of arguments, or -1 if the call does not wait. */
static int waiting_arguments(long number, long second)
{
    if (number != SYS_futex)
        return (unsigned long)number < sizeof waiting_calls ? waiting_calls[number] - 1 : -1;
    int operation = (int)second & FUTEX_CMD_MASK;
    if (operation == FUTEX_WAIT || operation == FUTEX_LOCK_PI)
        return 4;
    return operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAIT_REQUEUE_PI ? 6 : -1;
}

static long with_errno(long result)
{
    if ((unsigned long)result < -4095UL)
        return result;
    errno = (int)-result;
    return -1;
}

static long make(const struct raw_call *call)
{
    const long *with = call->with;
    latest_raw_call =
        (struct os_interrupted_call){ call->number,
                                      { with[0], with[1], with[2], with[3], with[4], with[5] } };
    return REAL(syscall)(call->number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

static long make_alone(const struct raw_call *call)
{
    process_before_thread_change();
    long result = make(call);
    process_after_thread_change();
    return result;
}

static long fork_barely(const struct raw_call *call)
{
    process_before_bare_fork();
    long child = make(call);
    process_after_bare_fork(child == 0);
    return child;
}

/* A child with a stack of its own never comes back here. */
static bool is_like_fork(const struct raw_call *call)
{
    const struct clone_args *arguments = (const struct clone_args *)call->with[0];
    if (call->number == SYS_clone)
        return !(call->with[0] & (CLONE_VM | CLONE_SETTLS)) && !call->with[1];
    return arguments && (size_t)call->with[1] >= CLONE_ARGS_SIZE_VER0 &&
           !(arguments->flags & (CLONE_VM | CLONE_SETTLS)) && !arguments->stack;
}

static long queue_signal(const struct raw_call *call, long number, long info)
{
    long result = make(call);
    if (result == 0 && info && (int)number > 0)
        queues_note(QUEUE_SIGNAL, (int)number, &((const siginfo_t *)info)->si_value,
                    sizeof(union sigval));
    return result;
}

static long send_message(const struct raw_call *call, enum queue_kind kind, size_t header)
{
    long result = make(call);
    if (result == 0)
        queues_note(kind, (int)call->with[0], (void *)call->with[1],
                    header + (size_t)call->with[2]);
    return result;
}

static int set_signal_stack(const stack_t *stack, stack_t *old)
{
    return (int)REAL(syscall)(SYS_sigaltstack, stack, old);
}

static int lock_all(int flags)
{
    return (int)REAL(syscall)(SYS_mlockall, flags);
}

static int perform_exec(const struct exec_call *call, char *const *environment)
{
    return (int)(call->folder == AT_FDCWD && !call->flags
                     ? REAL(syscall)(SYS_execve, call->path, call->words, environment)
                     : REAL(syscall)(SYS_execveat, call->folder, call->path, call->words,
                                     environment, call->flags));
}

static long execute(long folder, const long *with, long flags, uintptr_t callers_roots)
{
    return exec_follow(&(struct exec_call){ (int)folder, (const char *)with[0], false,
                                            (char *const *)with[1], (char *const *)with[2],
                                            (int)flags, .perform = perform_exec, callers_roots });
}

static long confine(const struct raw_call *call)
{
    const long *with = call->with;
    if (call->number == SYS_prctl)
        confinement_begin_prctl((int)with[0], with[1], (const void *)with[2]);
    else
        confinement_begin_seccomp((int)with[0], (int)with[1], (const void *)with[2]);
    long result = make(call);
    confinement_end();
    return result;
}

/* False if the call needs no attention. */
static __attribute__((noinline)) bool attend(const struct raw_call *call, long *result)
{
    const long *with = call->with;
    switch (call->number) {
    case SYS_exit_group:
        ending_exit_from(call->callers_roots, (int)with[0]);
    case SYS_exit:
        ending_exit_thread(call->callers_roots, (int)with[0]);
        return false;
    case SYS_clone:
    case SYS_clone3:
        if (!is_like_fork(call))
            return false;
        /* fall through */
    case SYS_fork:
        *result = fork_barely(call);
        return true;
    case SYS_execve:
        *result = execute(AT_FDCWD, with, 0, call->callers_roots);
        return true;
    case SYS_execveat:
        *result = execute(with[0], with + 1, with[4], call->callers_roots);
        return true;
    case SYS_close_range:
        if (!(with[2] & CLOSE_RANGE_UNSHARE))
            return false;
        /* fall through */
    case SYS_unshare:
    case SYS_setns:
    case SYS_capset:
    case SYS_setgroups:
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
    case SYS_setgid:
    case SYS_setregid:
    case SYS_setresgid:
    case SYS_setfsuid:
    case SYS_setfsgid:
    case SYS_landlock_restrict_self:
        *result = make_alone(call);
        return true;
    case SYS_chroot:
    case SYS_pivot_root:
        process_before_new_root();
        *result = make(call);
        process_after_new_root();
        return true;
    case SYS_seccomp:
    case SYS_prctl:
        *result = confine(call);
        return true;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_mlock:
    case SYS_mlock2:
        heap_advice_before_change((void *)with[0], (size_t)with[1]);
        return false;
    case SYS_madvise:
        if (!heap_advice_before_madvise((void *)with[0], (size_t)with[1], (int)with[2]))
            return false;
        if ((*result = make(call)) == 0)
            heap_advice_make_zeros((void *)with[0], (size_t)with[1]);
        return true;
    case SYS_process_madvise:
        if (!heap_advice_before_process_madvise((void *)with[1], (size_t)with[2], (int)with[3]))
            return false;
        *result = make(call);
        heap_advice_make_zeros_in((void *)with[1], (size_t)with[2], *result);
        return true;
    case SYS_mremap:
        if (!heap_advice_before_remap((void *)with[0], (size_t)with[1], (size_t)with[2],
                                      (int)with[3], (void *)with[4]))
            return false;
        if ((*result = make(call)) != -1)
            heap_advice_make_zeros((void *)with[0], (size_t)with[1]);
        return true;
    case SYS_mlockall:
        *result = memory_lock_all(lock_all, (int)with[0]);
        return true;
    case SYS_munlockall:
        memory_note_unlock_all();
        return false;
    case SYS_sigaltstack:
        *result = thread_signal_stack(set_signal_stack, (stack_t *)with[0], (stack_t *)with[1]);
        return true;
    case SYS_rt_sigaction:
        *result = with_errno(
            signals_set_raw_action((int)with[0], (void *)with[1], (void *)with[2], with[3]));
        return true;
    case SYS_rt_sigqueueinfo:
    case SYS_pidfd_send_signal:
        *result = queue_signal(call, with[1], with[2]);
        return true;
    case SYS_rt_tgsigqueueinfo:
        *result = queue_signal(call, with[2], with[3]);
        return true;
    case SYS_fcntl:
        exec_note_fcntl((int)with[1]);
        return false;
    case SYS_mq_notify:
        process_before_message_notice();
        return false;
    case SYS_msgsnd:
        *result = send_message(call, QUEUE_SYSTEM_V, sizeof(long));
        return true;
    case SYS_mq_timedsend:
        *result = send_message(call, QUEUE_POSIX, 0);
        return true;
    default:
        return false;
    }
}

/* The call's own arguments come along only to be seen while it is parked. */
static long make_waiting(long call, long b, long c, long d, long e, long f)
{
    (void)b, (void)c, (void)d, (void)e, (void)f;
    return make((const struct raw_call *)call);
}

static bool hides_libcs(void)
{
    static struct hidden_function hidden;
    if (!hidden.function)
        find_hidden(&hidden, "syscall");
    return hidden.is_libcs;
}

static long wait_parked(const struct raw_call *call)
{
    const long *with = call->with;
    if (call->number != SYS_futex) {
        interruption_note_wait();
        socket_timeouts_note_call();
    }
    thread_self();
    thread_note_splice(call->number == SYS_splice);
    long result = safepoint_call_parked(hides_libcs(), make_waiting, (long)call, with[1], with[2],
                                        with[3], with[4], with[0]);
    thread_note_splice(false);
    return result;
}

/* With no timeout, it gives at least as many events as were asked for. */
static long await_events(struct raw_call call)
{
    safepoint_call_was_cut = false;
    long done = wait_parked(&call);
    if (!safepoint_call_was_cut || done <= 0 || done >= call.with[1] || call.with[4])
        return done;
    int saved_errno = errno;
    call.with[1] -= done;
    call.with[2] -= done;
    call.with[3] += done * (long)sizeof(struct io_event);
    long more = wait_parked(&call);
    errno = saved_errno;
    return more > 0 ? done + more : done;
}

static long make_attended(const struct raw_call *call)
{
    long result;
    return attend(call, &result) ? result : make(call);
}

long raw_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

EXPORT long raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    {
        struct raw_call call = { (int)number, { a, b, c, d, e, f }, OS_PUSHED_REGISTERS() };
        long result;
        int count = waiting_arguments(call.number, b);
        /* Registers beyond a call's own arguments hold stale values, which must not become roots.
         */
        for (int i = count; count >= 0 && i < 6; i++)
            call.with[i] = 0;
        if (call.number == SYS_wait4 || call.number == SYS_waitid)
            process_before_wait((int)(call.number == SYS_wait4 ? c : d));
        if (call.number == SYS_flock || (call.number == SYS_fcntl && process_is_file_lock((int)b)))
            process_before_file_lock((int)a);
        if (raw_call_changes_resources(&call))
            return raw_call_make_noted(&call, count >= 0 ? wait_parked : make_attended,
                                       CALL_FRAME());
        if (call.number == SYS_io_getevents || call.number == SYS_io_pgetevents)
            return await_events(call);
        if (count >= 0)
            return wait_parked(&call);
        if (call.number != SYS_futex && attend(&call, &result))
            return result;
    }
    /* A jump, since a child of vfork would overwrite this frame. */
    return NEXT_NAMED(__typeof__(&raw_syscall), "syscall")(number, a, b, c, d, e, f);
}
