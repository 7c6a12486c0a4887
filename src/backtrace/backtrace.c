#include "backtrace/backtrace.h"

#include "backtrace/modules.h"
#include "backtrace/returns.h"
#include "backtrace/writer.h"
#include "base/after_fork.h"

enum { CAPTURES_BEFORE_MEMO = 8, WIPED_BYTES = 640 };

_Atomic uint32_t backtrace_epoch = 1;

static void forget_module(uint32_t module)
{
    returns_forget(modules_get(module)->start, modules_get(module)->end);
    atomic_fetch_add(&backtrace_epoch, 1);
}

void backtrace_forget_code(void)
{
    if (!writer_enter())
        return;
    modules_find_unloaded(forget_module);
    writer_leave();
}

/* The loader callocs a link map before it maps a module. That is the last moment to notice that the
 * addresses were vacated, by glibc's own unloading or by a dlclose that has yet to return. */
static bool may_precede_loading(const struct call_frame *frame, enum record_allocator allocator)
{
    return allocator == RECORD_CALLOC && modules_is_loader(frame->return_address);
}

static stack_id capture_unremembered(const struct call_frame *frame,
                                     enum record_allocator allocator)
{
    struct walk walk;
    walk_stack(&walk, frame, NULL);
    starter_complete(&walk);
    return depot_intern_stack(allocator, walk.frames);
}

static stack_id capture_and_remember(struct memo *memo, const struct call_frame *frame,
                                     enum record_allocator allocator)
{
    struct walk walk;
    walk_stack(&walk, frame, memo_scratch(memo));
    starter_complete(&walk);
    stack_id id = depot_intern_stack(allocator, walk.frames);
    if (walk.repeatable && id != STACK_UNKNOWN)
        memo_add(memo, frame, allocator, walk.load_count, id);
    return id;
}

static __attribute__((noinline)) stack_id capture(struct backtrace_memo *memo,
                                                  const struct call_frame *frame,
                                                  enum record_allocator allocator)
{
    if (may_precede_loading(frame, allocator)) {
        backtrace_forget_code();
        return capture_unremembered(frame, allocator);
    }
    uint32_t held = memo->epoch;
    if (held == BACKTRACE_BUSY)
        return capture_unremembered(frame, allocator);
    if (memo->captures_without_memo < CAPTURES_BEFORE_MEMO) {
        memo->captures_without_memo++;
        return capture_unremembered(frame, allocator);
    }

    backtrace_set_epoch(memo, BACKTRACE_BUSY);
    uint32_t epoch = atomic_load(&backtrace_epoch);
    if (held != epoch && !memo_reset(&memo->memo)) {
        backtrace_set_epoch(memo, 0);
        return capture_unremembered(frame, allocator);
    }
    stack_id id = capture_and_remember(&memo->memo, frame, allocator);
    backtrace_set_epoch(memo, epoch);
    return id;
}

/* The program's registers were pushed on the way down. Left there, they could come to lie in a gap
 * of a later frame, and hide a leak. */
stack_id backtrace_capture_slowly(struct backtrace_memo *memo, const struct call_frame *frame,
                                  enum record_allocator allocator)
{
    stack_id id = capture(memo, frame, allocator);
    __asm__ volatile("pxor %%xmm0, %%xmm0\n"
                     ".set .Lwiped, 0\n"
                     ".rept %c0 / 16\n"
                     ".set .Lwiped, .Lwiped + 16\n"
                     "movups %%xmm0, -.Lwiped(%%rsp)\n"
                     ".endr"
                     :
                     : "i"(WIPED_BYTES)
                     : "xmm0", "memory");
    return id;
}

/* The child starts a new generation of ids. */
AFTER_FORK(start_generation)
{
    depot_start_generation();
    atomic_fetch_add(&backtrace_epoch, 1);
    writer_after_fork();
}
