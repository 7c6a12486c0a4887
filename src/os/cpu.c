#include "os/cpu.h"

#include "os/memory.h"

#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <sys/platform/x86.h>
#include <unwind.h>

enum { XSAVE_MAGIC_AT = 464, XSAVE_ALIGNMENT = 64 };

void (*os_unwinding_hook)(void);
os_signal_step *os_signal_hook;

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
    enum { IN_USE_AT = 512, XSAVE_LEAF = 0xd };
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
    if (*(const uint32_t *)(base + XSAVE_MAGIC_AT) != FP_XSTATE_MAGIC1)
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

/* From the handler's return address to the end of the vector registers. */
static struct range signal_frame_extent(const ucontext_t *frame)
{
    enum { SIZE_AT = 468 };
    uintptr_t area = (uintptr_t)frame->uc_mcontext.fpregs;
    bool extended = *(const uint32_t *)(area + XSAVE_MAGIC_AT) == FP_XSTATE_MAGIC1;
    return (struct range){ (uintptr_t)frame - sizeof(uintptr_t),
                           area + (extended ? *(const uint32_t *)(area + SIZE_AT)
                                            : sizeof(struct _libc_fpstate)) };
}

size_t os_signal_frame_size(const ucontext_t *frame)
{
    return range_size(signal_frame_extent(frame)) + XSAVE_ALIGNMENT;
}

ucontext_t *os_copy_signal_frame(const ucontext_t *frame, uintptr_t top)
{
    struct range extent = signal_frame_extent(frame);
    uintptr_t shift = align_down(top - extent.end, XSAVE_ALIGNMENT);
    memcpy((void *)(extent.start + shift), (const void *)extent.start, range_size(extent));
    ucontext_t *copy = (ucontext_t *)((uintptr_t)frame + shift);
    copy->uc_mcontext.fpregs = (fpregset_t)((uintptr_t)frame->uc_mcontext.fpregs + shift);
    return copy;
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

long os_constant_call_number(const ucontext_t *frame)
{
    const uint8_t *instruction = (const uint8_t *)frame->uc_mcontext.gregs[REG_RIP] - 2;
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

/* The instruction leaves its return address in rcx, which also shows that it can be read. */
static bool find_call(const ucontext_t *frame, greg_t past, long number,
                      struct os_interrupted_call *call)
{
    const greg_t *saved = frame->uc_mcontext.gregs;
    const uint8_t *instruction = (const uint8_t *)past - 2;
    if (saved[REG_RCX] != past || instruction[0] != 0x0f || instruction[1] != 0x05)
        return false;
    *call = (struct os_interrupted_call){
        number,
        { saved[REG_RDI], saved[REG_RSI], saved[REG_RDX], saved[REG_R10], saved[REG_R8],
          saved[REG_R9] },
    };
    return true;
}

bool os_find_interrupted_call(const ucontext_t *frame, struct os_interrupted_call *call)
{
    const greg_t *saved = frame->uc_mcontext.gregs;
    return saved[REG_RAX] == -EINTR && find_call(frame, saved[REG_RIP], -1, call);
}

bool os_find_rewound_call(const ucontext_t *frame, struct os_interrupted_call *call)
{
    const greg_t *saved = frame->uc_mcontext.gregs;
    return find_call(frame, saved[REG_RIP] + 2, saved[REG_RAX], call);
}

ucontext_t *os_find_stacked_signal(const ucontext_t *frame, int *number)
{
    extern const char os_signal_entry_numbered[], os_signal_entry_ended[];
    _Static_assert(offsetof(ucontext_t, uc_stack) == 16, "as stacks.S has it");
    const greg_t *saved = frame->uc_mcontext.gregs;
    uintptr_t pc = (uintptr_t)saved[REG_RIP];
    if (pc < (uintptr_t)os_signal_entry || pc >= (uintptr_t)os_signal_entry_ended)
        return NULL;
    *number = (int)saved[pc < (uintptr_t)os_signal_entry_numbered ? REG_RDI : REG_R12];
    return (ucontext_t *)(saved[REG_RSP] + (greg_t)sizeof(uintptr_t));
}

void os_return_to_handler(ucontext_t *frame, int number, ucontext_t *other, os_signal_step *step)
{
    greg_t *saved = frame->uc_mcontext.gregs;
    saved[REG_RIP] = (greg_t)step;
    saved[REG_RSP] = (greg_t)other - (greg_t)sizeof(uintptr_t);
    saved[REG_RDI] = number;
    saved[REG_RSI] = (greg_t)other;
    saved[REG_RDX] = saved[REG_RCX] = 0;
}

struct os_repeated_call *os_find_repeated_call(const ucontext_t *frame)
{
    extern const char os_repeat_opened[], os_repeat_returned[], os_repeat_closed[];
    _Static_assert(offsetof(struct os_repeated_call, result) == 56 &&
                       offsetof(struct os_repeated_call, mask) == 64,
                   "as stacks.S has them");
    const greg_t *saved = frame->uc_mcontext.gregs;
    const char *pc = (const char *)saved[REG_RIP];
    if (pc < os_repeat_opened || pc >= os_repeat_closed)
        return NULL;
    struct os_repeated_call *repeated = (struct os_repeated_call *)saved[REG_RBX];
    if (pc == os_repeat_returned)
        *repeated->result = saved[REG_RAX];
    return repeated;
}
