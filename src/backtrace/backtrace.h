/* The stack of an allocation, as an id in the depot. Leaves errno alone and never calls malloc.
 * Context: a thread of the program, inside an interposer, also in a signal handler. */
#ifndef BILGE_BACKTRACE_BACKTRACE_H
#define BILGE_BACKTRACE_BACKTRACE_H

#include "backtrace/depot.h"
#include "backtrace/memo.h"
#include "backtrace/starter.h"
#include "backtrace/walk.h"
#include "base/assert.h"

#include <stdatomic.h>
#include <stdint.h>

#define CALL_FRAME() ((const struct call_frame *)__builtin_frame_address(0))

/* What one thread remembers. All zero is empty; a later thread may take it over. The first
 * few captures map nothing, so a temporary one may be dropped after one use. */
struct backtrace_memo {
    struct memo memo;
    uint32_t epoch; /* in which `memo` holds, or BACKTRACE_BUSY while the thread is using it */
    uint32_t captures_without_memo;
    struct starter starter; /* of the thread that its stacks were captured on */
};

#define BACKTRACE_BUSY UINT32_MAX

/* Never zero. It moves on when remembered ids become wrong: code was unloaded, or after a fork. */
extern _Atomic uint32_t backtrace_epoch __attribute__((visibility("hidden")));

stack_id backtrace_capture_slowly(struct backtrace_memo *memo, const struct call_frame *frame,
                                  enum record_allocator allocator);

/* Aborts unless libunwind finds the same stack. Only one library of the tests has it. */
__attribute__((weak)) void backtrace_check(stack_id id, const struct call_frame *frame,
                                           enum record_allocator allocator);

static inline void backtrace_set_epoch(struct backtrace_memo *memo, uint32_t epoch)
{
    atomic_signal_fence(memory_order_seq_cst);
    memo->epoch = epoch;
    atomic_signal_fence(memory_order_seq_cst);
}

/* `frame` must stay intact during the call, so the interposer cannot make this a tail call. */
static inline __attribute__((always_inline)) stack_id
backtrace_capture(struct backtrace_memo *memo, const struct call_frame *frame,
                  enum record_allocator allocator)
{
    stack_id id = STACK_UNKNOWN;
    uint32_t epoch = atomic_load_explicit(&backtrace_epoch, memory_order_relaxed);
    if (__builtin_expect(memo->epoch == epoch, 1)) {
        backtrace_set_epoch(memo, BACKTRACE_BUSY);
        id = memo_find(&memo->memo, frame, allocator);
        backtrace_set_epoch(memo, epoch);
    }
    if (__builtin_expect(id == STACK_UNKNOWN, 0))
        id = backtrace_capture_slowly(memo, frame, allocator);
    if (BILGE_CHECKING && backtrace_check)
        backtrace_check(id, frame, allocator);
    return id;
}

/* For a thread that gets a memo. Context: anywhere. */
static inline void backtrace_take_over(struct backtrace_memo *memo)
{
    if (thread_starter.routine != memo->starter.routine ||
        thread_starter.creator != memo->starter.creator)
        memo->epoch = memo->captures_without_memo = 0;
    memo->starter = thread_starter;
}

/* Call after a module may have been unloaded. */
void backtrace_forget_code(void);

#endif
