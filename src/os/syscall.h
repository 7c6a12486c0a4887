/* System calls without libc: errno stays as it was, nothing is a cancellation point, and no other
 * preloaded library sees the call. A failure is -errno. Context: anywhere. */
#ifndef BILGE_OS_SYSCALL_H
#define BILGE_OS_SYSCALL_H

#include <sys/syscall.h>

static inline long os_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define OS_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                           \
    os_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* os_syscall(SYS_name, up to six arguments) */
#define os_syscall(...) OS_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#endif
