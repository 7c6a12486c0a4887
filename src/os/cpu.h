/* Registers and stacks on x86-64. Context: anywhere. */
#ifndef BILGE_OS_CPU_H
#define BILGE_OS_CPU_H

#include "base/range.h"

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

void os_call_with_stack_top(void (*work)(void *), void *argument, void *top);

/* The clone system call. The new task runs `work` on the stack and then ends. */
long os_clone(void (*work)(void *), void *argument, void *stack_top, unsigned long flags,
              _Atomic uint32_t *tid, uintptr_t thread_pointer);

/* Where a signal frame holds the general and vector registers. Returns how many ranges. */
size_t os_register_ranges(const ucontext_t *frame, struct range ranges[OS_REGISTER_RANGES]);

/* Lets this thread read memory whatever its protection key. */
void os_open_protection_keys(void);

/* A system call that a signal made fail with EINTR. */
struct os_interrupted_call {
    long number;
    long arguments[6];
};

/* Fills in the arguments if the frame is at such a call, and the number where the code shows it;
 * otherwise the number is -1. */
bool os_find_interrupted_call(const ucontext_t *frame, struct os_interrupted_call *call);

static inline void os_set_call_result(ucontext_t *frame, long result)
{
    frame->uc_mcontext.gregs[REG_RAX] = result;
}

static inline uintptr_t os_stack_pointer(const ucontext_t *frame)
{
    return (uintptr_t)frame->uc_mcontext.gregs[REG_RSP];
}

#endif
