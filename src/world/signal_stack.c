#include "world/signal_stack.h"

#include "os/cpu.h"
#include "os/memory.h"
#include "os/signals.h"

enum {
    /* Only touched pages cost memory. Go's handlers run here too, and any whose own stack is too
       small. */
    OWN_SIZE = 128 << 10,
    KERNELS_LEAST_SIZE = 2048,
    ROOM_FOR_BILGE = 1024, /* between a frame and the handler */
};

struct range signal_stack_own_range(const struct signal_stack *stack)
{
    return (struct range){ (uintptr_t)stack->own,
                           (uintptr_t)stack->own + (stack->own ? OWN_SIZE : 0) };
}

void signal_stack_register(struct signal_stack *stack)
{
    stack_t old = { 0 };
    if (!stack->own)
        stack->own = os_map_private(OWN_SIZE);
    if (!stack->own ||
        os_syscall(SYS_sigaltstack, (&(stack_t){ .ss_sp = stack->own, .ss_size = OWN_SIZE }),
                   &old) != 0)
        return;
    if (!stack->registered || (old.ss_size && old.ss_sp != stack->own))
        stack->programs = (stack_t){ old.ss_sp, old.ss_flags & OS_SS_AUTODISARM, old.ss_size };
    stack->registered = true;
}

void signal_stack_unregister(struct signal_stack *stack)
{
    /* If the kernel keeps it, no other thread may have it. */
    if (stack->registered && os_syscall(SYS_sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }) != 0)
        stack->own = NULL;
    *stack = (struct signal_stack){ .own = stack->own };
}

static bool is_on(const stack_t *stack, uintptr_t stack_pointer)
{
    return !(stack->ss_flags & OS_SS_AUTODISARM) &&
           range_holds(signal_stack_range(stack), stack_pointer - 1);
}

bool signal_stack_is_in_use(const struct signal_stack *stack)
{
    return is_on(&stack->programs, (uintptr_t)__builtin_frame_address(0));
}

long signal_stack_change(struct signal_stack *stack, const stack_t *wanted, stack_t *old)
{
    stack_t next = wanted ? *wanted : stack->programs;
    int mode = next.ss_flags & ~OS_SS_AUTODISARM;
    bool in_use = signal_stack_is_in_use(stack);
    if (wanted && in_use)
        return -EPERM;
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
        return -EINVAL;
    if (wanted && mode != SS_DISABLE && next.ss_size < KERNELS_LEAST_SIZE)
        return -ENOMEM;
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    /* An inline system call, or the return from a handler, may have changed what the kernel has. */
    if (stack->registered)
        signal_stack_register(stack);
    stack_t before = stack->programs;
    before.ss_flags |= !before.ss_size ? SS_DISABLE : in_use ? SS_ONSTACK : 0;
    next.ss_flags &= OS_SS_AUTODISARM;
    if (wanted)
        stack->programs = mode == SS_DISABLE ? (stack_t){ .ss_flags = next.ss_flags } : next;
    os_set_signal_mask(mask);
    if (old)
        *old = before;
    return 0;
}

ucontext_t *signal_stack_place_frame(const struct signal_stack *stack, ucontext_t *frame,
                                     enum signal_stack_wish wish)
{
    struct range kernels = signal_stack_range(&frame->uc_stack);
    uintptr_t interrupted = os_stack_pointer(frame), top = interrupted - OS_RED_ZONE;
    if (!range_holds(kernels, (uintptr_t)frame) || range_holds(kernels, interrupted))
        return frame;
    if (wish == SIGNAL_STACK_UNWANTED)
        return os_copy_signal_frame(frame, top);
    if (wish == SIGNAL_STACK_KERNELS || !stack || frame->uc_stack.ss_sp != stack->own)
        return frame;
    struct range programs = signal_stack_range(&stack->programs);
    if (range_size(programs) > 0 && !is_on(&stack->programs, interrupted))
        top = programs.end;
    bool fits = top >= programs.start + os_signal_frame_size(frame) + ROOM_FOR_BILGE;
    return fits ? os_copy_signal_frame(frame, top) : frame;
}
