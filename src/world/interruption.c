#include "world/interruption.h"

#include "os/clock.h"
#include "os/signals.h"
#include "os/symbols.h"
#include "world/call_number.h"
#include "world/safepoint.h"
#include "world/socket_timeouts.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>

static _Thread_local uint64_t wait_began;
/* The kernel forgets a cut sleep only when a handler returns, which the program's may not have. */
static _Thread_local bool may_have_stale_sleep;

uint64_t interruption_now(void)
{
    static __typeof__(clock_gettime) *_Atomic read_clock;
    struct timespec time = { 0 };
    if (!read_clock)
        read_clock = next_symbol("clock_gettime");
    read_clock(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * OS_SECOND + (uint64_t)time.tv_nsec;
}

void interruption_note_wait(void)
{
    wait_began = interruption_now();
}

/* Takes the time that a wrapped call has waited off a timeout that the kernel does not update. */
static void shorten_timeout(struct os_interrupted_call *call, struct timespec *room)
{
    bool in_milliseconds = call->number == SYS_epoll_wait || call->number == SYS_epoll_pwait;
    long *timeout = &call->arguments[call->number == SYS_rt_sigtimedwait ? 2 : 3];
    if (in_milliseconds ? (int)*timeout <= 0
                        : (call->number != SYS_epoll_pwait2 && call->number != SYS_semtimedop &&
                           call->number != SYS_rt_sigtimedwait) ||
                              !*timeout)
        return;
    uint64_t waited = interruption_now() - wait_began;
    if (in_milliseconds) {
        long left = (int)*timeout - (long)(waited / OS_MILLISECOND);
        *timeout = left > 0 ? left : 0;
        return;
    }
    struct timespec whole = *(const struct timespec *)*timeout, spent = os_timespec(waited);
    bool borrows = whole.tv_nsec < spent.tv_nsec;
    *room = (struct timespec){ whole.tv_sec - spent.tv_sec - borrows,
                               whole.tv_nsec - spent.tv_nsec + borrows * (long)OS_SECOND };
    if (room->tv_sec < 0)
        *room = (struct timespec){ 0 };
    *timeout = (long)room;
}

static bool is_socket(long descriptor)
{
    int type;
    socklen_t size = sizeof type;
    return os_syscall(SYS_getsockopt, descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0;
}

/* The calls that fail with EINTR even under SA_RESTART. Nothing else is repeated, in case
 * the number is wrong. */
static bool can_repeat(const struct os_interrupted_call *call)
{
    switch (call->number) {
    case SYS_clock_nanosleep:
        return call->arguments[1] & TIMER_ABSTIME;
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter:
        return true;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_sendfile:
        return is_socket(call->arguments[0]);
    case SYS_splice:
        return is_socket(call->arguments[0]) || is_socket(call->arguments[2]);
    default:
        return false;
    }
}

struct interruption {
    struct os_repeated_call repeated;
    ucontext_t *frame;
    bool was_parked; /* only an inspector signals such a thread */
    bool had_record;
    void *again[5];
};

/* Spends what is left of a socket's timeout, if it has one, and then fails the call. */
static void await_socket(struct interruption *interruption, const struct os_interrupted_call *call)
{
    struct socket_wait wait;
    if (!interruption->was_parked || os_call_is_refused(SYS_ppoll) ||
        !socket_timeouts_find_wait(call, &wait))
        return;
    uint64_t now = interruption_now();
    struct timespec left = os_timespec(wait.deadline > now ? wait.deadline - now : 0);
    greg_t ready = -EINTR;
    interruption->repeated =
        (struct os_repeated_call){ { SYS_ppoll, { (long)&wait.poll, 1, (long)&left } },
                                   &ready,
                                   &interruption->frame->uc_sigmask };
    os_repeat_call(&interruption->repeated);
    if (ready == 0)
        *os_call_result(interruption->frame) = wait.result_when_late;
}

/* For sleeps, poll and futex the kernel keeps the time that is left, until the handler returns. For
 * any other call its way to resume them fails at once, unless it still has an earlier one. */
static bool can_resume(const struct os_interrupted_call *call)
{
    long operation = call->arguments[1] & FUTEX_CMD_MASK;
    bool like_futex = (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
                      call->arguments[3] && call->arguments[0] >= (long)OS_PAGE_SIZE;
    if (os_call_is_refused(SYS_restart_syscall))
        return false;
    if (call->number < 0)
        return !may_have_stale_sleep || like_futex;
    return call->number == SYS_nanosleep || call->number == SYS_clock_nanosleep ||
           call->number == SYS_poll || call->number == SYS_futex;
}

static long finish_call(void *argument)
{
    struct interruption *interruption = argument;
    ucontext_t *frame = interruption->frame;
    struct os_interrupted_call call;
    struct timespec left;
    if (os_find_rewound_call(frame, &call))
        os_mark_call(frame, OS_CALL_REWOUND_BY_STOP);
    if (!os_find_interrupted_call(frame, &call) || os_call_has_mark(frame, OS_CALL_CUT_BY_PROGRAM))
        return 0;
    call.number = call_number_find(frame, &call);
    if (!can_repeat(&call)) {
        if (!can_resume(&call))
            return 0;
        call.number = SYS_restart_syscall;
    }
    if (!interruption->was_parked)
        interruption_note_wait();
    __builtin_setjmp(interruption->again);
    if (*os_call_result(frame) == -EINTR)
        await_socket(interruption, &call);
    interruption->repeated =
        (struct os_repeated_call){ call, os_call_result(frame), &frame->uc_sigmask };
    if (wait_began)
        shorten_timeout(&interruption->repeated.call, &left);
    if (*os_call_result(frame) == -EINTR)
        os_repeat_call(&interruption->repeated);
    return 0;
}

void interruption_absorb(ucontext_t *frame)
{
    /* Going back, where nesting would do, keeps any number of signals from filling the stack. */
    struct interruption *outer = (struct interruption *)os_find_repeated_call(frame);
    if (outer)
        __builtin_longjmp(outer->again, 1);
    struct thread *self = current_thread;
    struct interruption interruption = { .frame = frame,
                                         .was_parked = self && self->parked,
                                         .had_record = self };
    safepoint_run_parked(&(struct parking){ .frame = frame }, finish_call, &interruption);
    may_have_stale_sleep = false;
}

/* The calls that a handler without SA_RESTART ends, as they wait. */
static bool can_be_cut(const struct os_interrupted_call *call)
{
    struct stat status = { 0 };
    switch (call->number) {
    case SYS_futex:
        return (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ||
               (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    case SYS_fcntl:
        return call->arguments[1] == F_SETLKW || call->arguments[1] == F_OFD_SETLKW;
    case SYS_open:
    case SYS_openat:
    case SYS_flock:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
        return true;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_splice:
    case SYS_ioctl:
        return os_syscall(SYS_fstat, call->arguments[0], &status) == 0 &&
               !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode);
    default:
        return can_repeat(call);
    }
}

/* The stop has SA_RESTART, which must not hold for a signal that came while it lasted. */
static void cut_if_rewound(ucontext_t *frame, int number)
{
    struct os_interrupted_call call;
    struct os_signal_action action = { .flags = SA_RESTART };
    if (!os_call_has_mark(frame, OS_CALL_REWOUND_BY_STOP) || !os_find_rewound_call(frame, &call))
        return;
    os_signal_action(number, NULL, &action);
    if (!(action.flags & SA_RESTART) && can_be_cut(&call))
        os_fail_rewound_call(frame);
}

ucontext_t *interruption_give_way(ucontext_t *frame, int number)
{
    const struct interruption *outer = (struct interruption *)os_find_repeated_call(frame);
    struct os_interrupted_call call;
    if (outer) {
        if (!outer->was_parked)
            safepoint_leave();
        if (!outer->had_record && current_thread)
            thread_give_back(current_thread);
        *os_signal_info(outer->frame) = *os_signal_info(frame);
        frame = outer->frame;
    }
    cut_if_rewound(frame, number);
    /* A stop that lands just as the handler returns must not take this EINTR for its own. */
    if (os_find_interrupted_call(frame, &call)) {
        os_mark_call(frame, OS_CALL_CUT_BY_PROGRAM);
        may_have_stale_sleep = true;
    }
    return frame;
}
