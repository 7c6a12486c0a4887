/* Registers and stacks on x86-64. Context: anywhere. */
#ifndef BILGE_OS_CPU_H
#define BILGE_OS_CPU_H

#include "base/range.h"
#include "os/syscall.h"

#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

enum {
    OS_RED_ZONE = 128,
    OS_CALLEE_SAVED_BYTES = 6 * 8,
    OS_REGISTER_RANGES = 8,
};

static inline uintptr_t os_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Pushes the registers that calls preserve, then calls `work` with the stack pointer: all that the
 * callers can still use lies above it. If the thread is unwound through this frame, as when it is
 * cancelled, os_unwinding_hook is called. */
long os_call_with_registers_saved(long (*work)(void *argument, uintptr_t stack_pointer),
                                  void *argument);
extern void (*os_unwinding_hook)(void);

/* Has os_unwinding_hook called if the thread is unwound through the call that follows. */
#define OS_WATCH_UNWINDING() __asm__ volatile(".cfi_personality 0x1b, os_unwinding_personality")

void os_call_with_stack_top(void (*work)(void *), void *argument, void *top);

long os_clone_anyway(void (*work)(void *), void *argument, void *stack_top, unsigned long flags,
                     _Atomic uint32_t *tid, uintptr_t thread_pointer);

/* The clone system call. The new task runs `work` on the stack and then ends. */
static inline long os_clone(void (*work)(void *), void *argument, void *stack_top,
                            unsigned long flags, _Atomic uint32_t *tid, uintptr_t thread_pointer)
{
    return os_call_is_refused(SYS_clone)
               ? -EPERM
               : os_clone_anyway(work, argument, stack_top, flags, tid, thread_pointer);
}

/* Where a signal frame holds the general and vector registers. Returns how many ranges. */
size_t os_register_ranges(const ucontext_t *frame, struct range ranges[OS_REGISTER_RANGES]);

/* The bytes of stack that a signal frame takes. */
size_t os_signal_frame_size(const ucontext_t *frame);

/* Copies a signal frame, with its siginfo, to just below `top`. The return from it still works. */
ucontext_t *os_copy_signal_frame(const ucontext_t *frame, uintptr_t top);

static inline siginfo_t *os_signal_info(ucontext_t *frame)
{
    /* The kernel's signal mask is one word, and libc's many. */
    return (siginfo_t *)((char *)&frame->uc_sigmask + sizeof(uint64_t));
}

/* What to install as a handler. It goes on to the hook; if the frame is on a signal stack, with
 * every signal blocked and with the handler's own mask in `mask`. */
void os_signal_entry(int number, siginfo_t *info, void *frame);
struct os_saved_mask {
    uint64_t signals;
    bool is_saved;
};
typedef void os_signal_step(int number, ucontext_t *frame, struct os_saved_mask mask);
extern os_signal_step *os_signal_hook;

/* Signals that are pending together are stacked before any handler runs. If this frame has
 * interrupted os_signal_entry, returns the frame and number of that signal; else NULL. */
ucontext_t *os_find_stacked_signal(const ucontext_t *frame, int *number);

/* Makes the return from `frame` go to `step`, on another frame, as os_enter_handler would. */
void os_return_to_handler(ucontext_t *frame, int number, ucontext_t *other, os_signal_step *step);

/* Leaves the caller's frames for good, and enters `step` as the kernel would a handler with this
 * frame. */
_Noreturn void os_enter_handler(int number, ucontext_t *frame, struct os_saved_mask mask,
                                os_signal_step *step);

/* Sets this thread's rights to protection keys, and returns the old ones. Zero allows everything.
 */
uint32_t os_swap_key_rights(uint32_t rights);

/* A system call that a signal made fail with EINTR. */
struct os_interrupted_call {
    long number;
    long arguments[6];
};

/* Fills in the arguments if the frame is at such a call. The kernel has overwritten the number. */
bool os_find_interrupted_call(const ucontext_t *frame, struct os_interrupted_call *call);

/* The number, if the code loads a constant just before the call, as inline assembly does; or -1. */
long os_constant_call_number(const ucontext_t *frame);

/* A system call that is made in a signal handler for the code that the signal interrupted. */
struct os_repeated_call {
    struct os_interrupted_call call;
    greg_t *result;
    const void *mask; /* in force during the call; afterwards every signal is blocked */
};

void os_repeat_call(struct os_repeated_call *repeated);

/* The call that a second signal has landed in, with any result stored; or NULL. */
struct os_repeated_call *os_find_repeated_call(const ucontext_t *frame);

/* The instruction leaves its return address in rcx. A call that will restart is two bytes back. */
static inline bool os_was_in_system_call(const ucontext_t *frame)
{
    greg_t ahead = frame->uc_mcontext.gregs[REG_RCX] - frame->uc_mcontext.gregs[REG_RIP];
    return ahead == 0 || ahead == 2;
}

/* A system call leaves nothing of use in r11, so a frame that is at one can carry a mark. */
enum os_call_mark { OS_CALL_CUT_BY_PROGRAM = 0x62696c01, OS_CALL_REWOUND_BY_STOP };

static inline void os_mark_call(ucontext_t *frame, enum os_call_mark mark)
{
    frame->uc_mcontext.gregs[REG_R11] = mark;
}

static inline bool os_call_has_mark(const ucontext_t *frame, enum os_call_mark mark)
{
    return frame->uc_mcontext.gregs[REG_R11] == mark;
}

/* Fills in the call if the frame is about to make it again. */
bool os_find_rewound_call(const ucontext_t *frame, struct os_interrupted_call *call);

/* Makes that call fail with EINTR instead. */
static inline void os_fail_rewound_call(ucontext_t *frame)
{
    frame->uc_mcontext.gregs[REG_RIP] += 2;
    frame->uc_mcontext.gregs[REG_RAX] = -EINTR;
}

static inline greg_t *os_call_result(ucontext_t *frame)
{
    return &frame->uc_mcontext.gregs[REG_RAX];
}

/* Enough of the registers to unwind from. The other two are given by where they are saved. */
struct os_position {
    uintptr_t pc; /* like a return address, just past the start of an instruction */
    uintptr_t sp;
    uintptr_t rbp_slot, rbx_slot;
};

static inline struct os_position os_position_of(const ucontext_t *frame)
{
    const greg_t *saved = frame->uc_mcontext.gregs;
    return (struct os_position){ (uintptr_t)saved[REG_RIP] + 1, (uintptr_t)saved[REG_RSP],
                                 (uintptr_t)&saved[REG_RBP], (uintptr_t)&saved[REG_RBX] };
}

/* For the `work` of os_call_with_registers_saved. */
static inline struct os_position os_position_at(uintptr_t stack_pointer)
{
    return (struct os_position){ ((const uintptr_t *)stack_pointer)[-1], stack_pointer, 0, 0 };
}

/* The caller's own position. `saved` must last for as long as that is used. */
static inline __attribute__((always_inline)) struct os_position
os_position_here(uintptr_t (*saved)[2])
{
    uintptr_t stack_pointer, pc;
    __asm__ volatile("mov %%rbp, (%3)\n"
                     "mov %%rbx, 8(%3)\n"
                     "lea (%%rip), %1\n"
                     "mov %%rsp, %0"
                     : "=a"(stack_pointer), "=c"(pc), "=m"(*saved)
                     : "a"(saved));
    return (struct os_position){ pc, stack_pointer, (uintptr_t) & (*saved)[0],
                                 (uintptr_t) & (*saved)[1] };
}

/* Makes the function that this is in push all the registers that calls preserve, and gives their
 * address: all that its callers can still use lies above, and none of its own frame does. */
#define OS_PUSHED_REGISTERS()                                                                      \
    (__builtin_unwind_init(),                                                                      \
     (uintptr_t)__builtin_dwarf_cfa() - sizeof(uintptr_t) - OS_CALLEE_SAVED_BYTES)

static inline uintptr_t os_stack_pointer(const ucontext_t *frame)
{
    return (uintptr_t)frame->uc_mcontext.gregs[REG_RSP];
}

#endif
