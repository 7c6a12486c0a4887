/* Clears what is dead but would count as a root, and so hide a leak. Context: anywhere. */
#ifndef BILGE_OS_WIPE_H
#define BILGE_OS_WIPE_H

static inline void os_wipe_vector_registers(void)
{
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     "pxor %%xmm\\n, %%xmm\\n\n"
                     ".endr" ::
                         : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                           "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory");
}

/* The registers that a call may change, and the stack that the next few calls will use. */
static __attribute__((noinline, unused)) void os_wipe_dead_state(void)
{
    enum { WIPED_BYTES = 512 };
    os_wipe_vector_registers();
    __asm__ volatile("lea -%c0(%%rsp), %%rdi\n"
                     "mov %0, %%ecx\n"
                     "xor %%eax, %%eax\n"
                     "rep stosb\n"
                     ".irp r,edx,esi,edi,r8d,r9d,r10d,r11d\n"
                     "xor %%\\r, %%\\r\n"
                     ".endr"
                     :
                     : "i"(WIPED_BYTES)
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc", "memory");
}

#endif
