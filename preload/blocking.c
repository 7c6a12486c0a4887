/* Calls that can wait, and that move no pointer in user space, allocate nothing and run no
 * callback. A thread in one is parked, so it is never signalled. Never add stdio, getaddrinfo,
 * system or pthread_join here. */
#include "interpose.h"
#include "parked.h"
#include "process/exec.h"
#include "process/process.h"
#include "world/interruption.h"

/* Registers beyond a call's own arguments hold stale values, which must not become roots. */
#define BLOCKING_AFTER(preparation, name, count)                                                   \
    long blocking_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);           \
    EXPORT long blocking_##name(long a, long b, long c, long d, long e, long f)                    \
    {                                                                                              \
        preparation;                                                                               \
        return CALL_PARKED(#name, (count) > 0 ? a : 0, (count) > 1 ? b : 0, (count) > 2 ? c : 0,   \
                           (count) > 3 ? d : 0, (count) > 4 ? e : 0, (count) > 5 ? f : 0);         \
    }

#define BLOCKING(name, count) BLOCKING_AFTER((void)0, name, count)
#define WAITING(name, count, options)                                                              \
    BLOCKING_AFTER(process_before_wait((int)(options)), name, count)
#define TIMED(name, count, waits) BLOCKING_AFTER(if (waits) interruption_note_wait(), name, count)

/* clang-format off */
BLOCKING(sleep, 1) BLOCKING(usleep, 1) BLOCKING(nanosleep, 2) BLOCKING(clock_nanosleep, 4)
BLOCKING(thrd_sleep, 2) BLOCKING(pause, 0)

BLOCKING(sigsuspend, 1) BLOCKING(__xpg_sigpause, 1) BLOCKING(sigwait, 2) BLOCKING(sigwaitinfo, 2)
TIMED(sigtimedwait, 3, c)

BLOCKING(poll, 3) BLOCKING(__poll_chk, 4) BLOCKING(ppoll, 4) BLOCKING(__ppoll_chk, 5)
BLOCKING(select, 5) BLOCKING(pselect, 6)
TIMED(epoll_wait, 4, (int)d > 0) TIMED(epoll_pwait, 5, (int)d > 0) TIMED(epoll_pwait2, 5, d)

BLOCKING(pread, 4) BLOCKING(pread64, 4) BLOCKING(__pread_chk, 5) BLOCKING(__pread64_chk, 5)
BLOCKING(preadv, 4) BLOCKING(preadv64, 4) BLOCKING(preadv2, 5) BLOCKING(preadv64v2, 5)
BLOCKING(pwrite, 4) BLOCKING(pwrite64, 4)
BLOCKING(pwritev, 4) BLOCKING(pwritev64, 4) BLOCKING(pwritev2, 5) BLOCKING(pwritev64v2, 5)
BLOCKING(copy_file_range, 6)
BLOCKING(fsync, 1) BLOCKING(fdatasync, 1) BLOCKING(msync, 3) BLOCKING(sync, 0) BLOCKING(syncfs, 1)
BLOCKING(sync_file_range, 4) BLOCKING_AFTER(process_before_file_lock((int)a), flock, 2) BLOCKING(tcdrain, 1)
BLOCKING(tee, 4) BLOCKING(vmsplice, 4)
BLOCKING_AFTER(exec_note_lock(), lockf, 3) BLOCKING_AFTER(exec_note_lock(), lockf64, 3)
BLOCKING(eventfd_read, 2) BLOCKING(eventfd_write, 2)
BLOCKING(fallocate, 4) BLOCKING(fallocate64, 4)

BLOCKING(connect, 3)

BLOCKING(sem_wait, 1) BLOCKING(sem_timedwait, 2) BLOCKING(sem_clockwait, 3)
BLOCKING(pthread_cond_wait, 2) BLOCKING(pthread_cond_timedwait, 3)
BLOCKING(pthread_cond_clockwait, 4) BLOCKING(pthread_barrier_wait, 1)
BLOCKING(cnd_wait, 2) BLOCKING(cnd_timedwait, 3)

BLOCKING(semop, 3) TIMED(semtimedop, 4, d) BLOCKING(msgrcv, 5)
BLOCKING(mq_receive, 4) BLOCKING(mq_timedreceive, 5)

BLOCKING(wait, 1) WAITING(waitpid, 3, c) WAITING(waitid, 4, d) WAITING(wait3, 3, b)
WAITING(wait4, 4, c)
    /* clang-format on */
