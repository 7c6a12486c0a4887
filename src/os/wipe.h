/* Clears what is dead but would count as a root, and so hide a leak. Context: anywhere. */
#ifndef BILGE_OS_WIPE_H
#define BILGE_OS_WIPE_H

#include "os/signals.h"

#include <sys/auxv.h>

static inline void os_wipe_vector_registers(void)
{
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     "pxor %%xmm\\n, %%xmm\\n\n"
                     ".endr" ::
                         : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                           "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory");
}

/* The registers that a call may change, and so many bytes below the stack pointer. */
static __attribute__((noinline, unused)) void os_wipe_dead_state(size_t bytes)
{
    os_wipe_vector_registers();
    __asm__ volatile("mov %%rsp, %%rdi\n"
                     "sub %%rcx, %%rdi\n"
                     "xor %%eax, %%eax\n"
                     "rep stosb\n"
                     ".irp r,edx,esi,edi,r8d,r9d,r10d,r11d\n"
                     "xor %%\\r, %%\\r\n"
                     ".endr"
                     : "+c"(bytes)
                     :
                     : "rax", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc", "memory");
}

/* Before the caller sends itself a signal. The kernel leaves gaps in a handler's frame, and only
 * stack that the frame is about to take is known to be there. */
static __attribute__((noinline, unused)) void os_wipe_for_signal(int number)
{
    enum { FOR_CALLS = 512, LARGEST_FRAME = 3 << 10 };
    struct os_signal_action action = { 0 };
    os_signal_set blocked = 0;
    if (number <= 0 || os_signal_action(number, NULL, &action) != 0 ||
        (uintptr_t)action.handler <= (uintptr_t)SIG_IGN)
        return;
    os_syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
    int saved_errno = errno;
    size_t frame = blocked & OS_SIGNAL_BIT(number) || action.flags & SA_ONSTACK
                       ? 0
                       : getauxval(AT_MINSIGSTKSZ);
    errno = saved_errno;
    os_wipe_dead_state(frame > LARGEST_FRAME ? LARGEST_FRAME
                       : frame > FOR_CALLS   ? frame
                                             : FOR_CALLS);
}

#endif
