/* A stop must not use the program's stacks: a signal stack may be shared, tiny or gone, and a
 * coroutine's may be full. So the kernel knows only a signal stack of bilge's, one for each thread.
 * The program's is merely remembered, and the frames for its handlers are moved to where the kernel
 * would have put them. Context: the thread itself, also in a signal handler. */
#ifndef BILGE_WORLD_SIGNAL_STACK_H
#define BILGE_WORLD_SIGNAL_STACK_H

#include "base/range.h"

#include <signal.h>
#include <ucontext.h>

struct signal_stack {
    char *own;        /* it stays with the thread's record; may be NULL */
    bool registered;  /* so that `programs` is in use */
    stack_t programs; /* empty if it has none */
};

static inline struct range signal_stack_range(const stack_t *stack)
{
    return (struct range){ (uintptr_t)stack->ss_sp, (uintptr_t)stack->ss_sp + stack->ss_size };
}

struct range signal_stack_own_range(const struct signal_stack *stack);

/* Takes the place of whatever the kernel has. Signals must be blocked. */
void signal_stack_register(struct signal_stack *stack);
void signal_stack_unregister(struct signal_stack *stack);

/* The sigaltstack call. Returns 0 or -errno. */
long signal_stack_change(struct signal_stack *stack, const stack_t *wanted, stack_t *old);

/* Whether the caller runs on the program's signal stack, which the kernel cannot tell. */
bool signal_stack_is_in_use(const struct signal_stack *stack);

enum signal_stack_wish {
    SIGNAL_STACK_UNWANTED,
    SIGNAL_STACK_WANTED,
    /* Its runtime has asked the kernel directly, and counts on the stack that it found there. */
    SIGNAL_STACK_KERNELS,
};

/* The frame on which to run a handler of the program's: this one, or a copy. `stack` may be NULL.
 */
ucontext_t *signal_stack_place_frame(const struct signal_stack *stack, ucontext_t *frame,
                                     enum signal_stack_wish wish);

#endif
