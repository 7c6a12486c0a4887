/* Time, in nanoseconds. Context: anywhere. */
#ifndef BILGE_OS_CLOCK_H
#define BILGE_OS_CLOCK_H

#include "os/syscall.h"

#include <stdint.h>
#include <time.h>

#define OS_MILLISECOND ((uint64_t)1000000)
#define OS_SECOND (1000 * OS_MILLISECOND)
#define OS_FOREVER UINT64_MAX

/* By system call: libc's may be another preload's, which fakes the time. */
static inline uint64_t os_clock(clockid_t clock)
{
    struct timespec time = { 0 };
    os_syscall(SYS_clock_gettime, clock, &time);
    return (uint64_t)time.tv_sec * OS_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t os_now(void)
{
    return os_clock(CLOCK_MONOTONIC);
}

/* Processor time of a thread of this process. */
static inline uint64_t os_thread_run_time(uint32_t tid)
{
    enum { ONE_THREAD = 4, SCHEDULED = 2 };
    return os_clock((clockid_t)(~tid << 3 | ONE_THREAD | SCHEDULED));
}

static inline struct timespec os_timespec(uint64_t nanoseconds)
{
    return (struct timespec){ (time_t)(nanoseconds / OS_SECOND), (long)(nanoseconds % OS_SECOND) };
}

#endif
