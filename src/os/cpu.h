/* Registers and stacks on x86-64. Context: anywhere. */
#ifndef BILGE_OS_CPU_H
#define BILGE_OS_CPU_H

#include "base/range.h"
#include "os/syscall.h"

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

/* The same within the caller's own frame, which must hold `saved` until it returns. Whichever of
 * those registers the caller has changed, it has pushed. Returns the stack pointer. */
static inline __attribute__((always_inline)) uintptr_t os_save_registers(uintptr_t (*saved)[6])
{
    uintptr_t stack_pointer;
    __asm__ volatile("mov %%rbx, (%2)\n"
                     "mov %%rbp, 8(%2)\n"
                     "mov %%r12, 16(%2)\n"
                     "mov %%r13, 24(%2)\n"
                     "mov %%r14, 32(%2)\n"
                     "mov %%r15, 40(%2)\n"
                     "mov %%rsp, %0"
                     : "=a"(stack_pointer), "=m"(*saved)
                     : "a"(saved));
    return stack_pointer;
}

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

/* Whether a handler that has just begun could take a second signal on the stack that it is on. */
bool os_has_room_for_signal(const ucontext_t *frame);

/* Sets this thread's rights to protection keys, and returns the old ones. Zero allows everything.
 */
uint32_t os_swap_key_rights(uint32_t rights);

/* A system call that a signal made fail with EINTR. */
struct os_interrupted_call {
    long number;
    long arguments[6];
};

/* Fills in the arguments if the frame is at such a call, and the number where the code shows it;
 * otherwise the number is -1. */
bool os_find_interrupted_call(const ucontext_t *frame, struct os_interrupted_call *call);

/* The instruction leaves its return address in rcx. A call that will restart is two bytes back. */
static inline bool os_was_in_system_call(const ucontext_t *frame)
{
    greg_t ahead = frame->uc_mcontext.gregs[REG_RCX] - frame->uc_mcontext.gregs[REG_RIP];
    return ahead == 0 || ahead == 2;
}

static inline void os_set_call_result(ucontext_t *frame, long result)
{
    frame->uc_mcontext.gregs[REG_RAX] = result;
}

static inline uintptr_t os_stack_pointer(const ucontext_t *frame)
{
    return (uintptr_t)frame->uc_mcontext.gregs[REG_RSP];
}

#endif
