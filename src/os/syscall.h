/* System calls without libc: errno stays as it was, nothing is a cancellation point, and no other
 * preloaded library sees the call. A failure is -errno. Context: anywhere. */
#ifndef BILGE_OS_SYSCALL_H
#define BILGE_OS_SYSCALL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

enum { OS_CALLS = 512 };

struct os_call_set {
    _Atomic uint64_t words[OS_CALLS / 64];
};

static inline bool os_call_set_has(const struct os_call_set *set, unsigned long number)
{
    return set->words[number / 64] >> number % 64 & 1;
}

static inline void os_call_set_add(struct os_call_set *set, unsigned long number)
{
    set->words[number / 64] |= (uint64_t)1 << number % 64;
}

/* What the program's seccomp filter forbids. os_syscall fails these with EPERM, unmade. */
__attribute__((weak, visibility("hidden"))) struct os_call_set os_refused_calls;

static inline bool os_call_is_refused(long number)
{
    return __builtin_expect(os_call_set_has(&os_refused_calls, (unsigned long)number), 0);
}

/* Makes the call in any case: for the program's own. */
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

static inline long os_syscall_if_allowed(long number, long a, long b, long c, long d, long e,
                                         long f)
{
    return os_call_is_refused(number) ? -EPERM : os_syscall6(number, a, b, c, d, e, f);
}

#define OS_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                           \
    os_syscall_if_allowed(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* os_syscall(SYS_name, up to six arguments) */
#define os_syscall(...) OS_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool os_write_all(long file, const void *bytes, size_t size)
{
    for (long sent; size > 0; size -= (size_t)sent, bytes = (const char *)bytes + sent)
        if ((sent = os_syscall(SYS_write, file, bytes, size)) <= 0)
            return false;
    return true;
}

#endif
