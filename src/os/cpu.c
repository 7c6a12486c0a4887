#include "os/cpu.h"

#include "os/memory.h"

#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <sys/platform/x86.h>
#include <unwind.h>

void (*os_unwinding_hook)(void);

_Unwind_Reason_Code os_unwinding_personality(int version, _Unwind_Action actions);

_Unwind_Reason_Code os_unwinding_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE && os_unwinding_hook)
        os_unwinding_hook();
    return _URC_CONTINUE_UNWIND;
}

/* Only the parts of the XSAVE area that are in use: the rest keeps what the stack held before. */
size_t os_register_ranges(const ucontext_t *frame, struct range ranges[OS_REGISTER_RANGES])
{
    enum { MAGIC_AT = 464, IN_USE_AT = 512, XSAVE_LEAF = 0xd };
    enum { YMM = 2, OPMASK = 5, ZMM_HIGH = 6, ZMM_EXTRA = 7, APX = 19 };
    static const unsigned components[] = { YMM, OPMASK, ZMM_HIGH, ZMM_EXTRA, APX };
    static struct range layout[APX + 1];

    const greg_t *general = frame->uc_mcontext.gregs;
    const struct _libc_fpstate *area = frame->uc_mcontext.fpregs;
    size_t count = 0;
    ranges[count++] = (struct range){ (uintptr_t)general, (uintptr_t)&general[REG_RIP] };
    if (!area)
        return count;
    ranges[count++] = (struct range){ (uintptr_t)area->_st, (uintptr_t)(&area->_xmm + 1) };

    uintptr_t base = (uintptr_t)area;
    if (*(const uint32_t *)(base + MAGIC_AT) != FP_XSTATE_MAGIC1)
        return count;
    for (size_t i = 0; i < sizeof components / sizeof *components; i++) {
        if (!(*(const uint64_t *)(base + IN_USE_AT) >> components[i] & 1))
            continue;
        struct range *place = &layout[components[i]];
        if (!place->end) {
            unsigned size, offset, unused;
            __cpuid_count(XSAVE_LEAF, components[i], size, offset, unused, unused);
            *place = (struct range){ offset, offset + size };
        }
        ranges[count++] = (struct range){ base + place->start, base + place->end };
    }
    return count;
}

bool os_has_room_for_signal(const ucontext_t *frame)
{
    enum { SIZE_AT = 468, FOR_THE_HANDLERS = 5 << 10 };
    size_t left = (uintptr_t)frame - (uintptr_t)frame->uc_stack.ss_sp;
    const char *area = (const char *)frame->uc_mcontext.fpregs;
    return left >= frame->uc_stack.ss_size || !area ||
           left >= *(const uint32_t *)(area + SIZE_AT) + FOR_THE_HANDLERS;
}

uint32_t os_swap_key_rights(uint32_t rights)
{
    /* In a virtual machine cpuid is slow, and glibc has asked already. */
    uint32_t old = 0;
    if (CPU_FEATURE_PRESENT(OSPKE)) {
        __asm__ volatile("rdpkru" : "=a"(old) : "c"(0) : "edx");
        __asm__ volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
    }
    return old;
}

/* The kernel overwrites the call's number, but compilers load it just before the instruction. */
static long number_loaded_before(const uint8_t *instruction)
{
    enum { REACH = 40, MOVE_TO_EAX = 0xb8, HIGHEST_NUMBER = 511 };
    const uint8_t *page = (const uint8_t *)align_down((uintptr_t)instruction, OS_PAGE_SIZE);
    if (instruction - page >= 2 && instruction[-2] == 0x31 && instruction[-1] == 0xc0)
        return 0; /* xor %eax, %eax */
    for (ptrdiff_t back = 5; back <= REACH && back <= instruction - page + 5; back++) {
        uint32_t number;
        memcpy(&number, instruction - back + 1, sizeof number);
        if (instruction[-back] == MOVE_TO_EAX && number <= HIGHEST_NUMBER)
            return number;
    }
    return -1;
}

bool os_find_interrupted_call(const ucontext_t *frame, struct os_interrupted_call *call)
{
    const greg_t *saved = frame->uc_mcontext.gregs;
    /* The instruction leaves its return address in rcx, which also shows that it can be read. */
    if (saved[REG_RAX] != -EINTR || saved[REG_RCX] != saved[REG_RIP])
        return false;
    const uint8_t *instruction = (const uint8_t *)saved[REG_RIP] - 2;
    if (instruction[0] != 0x0f || instruction[1] != 0x05)
        return false;
    *call = (struct os_interrupted_call){
        number_loaded_before(instruction),
        { saved[REG_RDI], saved[REG_RSI], saved[REG_RDX], saved[REG_R10], saved[REG_R8],
          saved[REG_R9] },
    };
    return true;
}
