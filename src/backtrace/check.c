/* Only for the tests: compares each captured stack with the one that libunwind finds. */
#include "backtrace/backtrace.h"

#include "backtrace/modules.h"

#define UNW_LOCAL_ONLY
#include <errno.h>
#include <libunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_OWN_FRAMES = 8, ROOM = MAX_OWN_FRAMES + RECORD_MAX_FRAMES };

static _Thread_local volatile bool checking;

static uintptr_t address_of(struct record_frame frame)
{
    return frame.offset + (frame.module == RECORD_NONE ? 0 : modules_get(frame.module)->load_bias);
}

/* A frame that a signal interrupted is recorded one byte on. */
static bool same_frame(struct record_frame frame, uintptr_t address)
{
    return address_of(frame) == address || address_of(frame) == address + 1;
}

static bool agree(const struct stack_trace *trace, void *const *expected, size_t count)
{
    if (trace->count == 0 || trace->count > count)
        return false;
    for (size_t i = 0; i < trace->count; i++)
        if (!same_frame(trace->frames[i], (uintptr_t)expected[i]))
            return false;
    /* Past generated code, libunwind only guesses. */
    return trace->count == count || trace->count == RECORD_MAX_FRAMES ||
           trace->frames[trace->count - 1].module == RECORD_NONE;
}

static _Noreturn void fail(const struct stack_trace *trace, void *const *expected, size_t count)
{
    dprintf(STDERR_FILENO, "bilge: a stack differs from libunwind's\n");
    for (size_t i = 0; i < trace->count; i++) {
        struct record_frame frame = trace->frames[i];
        dprintf(STDERR_FILENO, "  captured  #%zu %#lx %s+%#lx\n", i, address_of(frame),
                frame.module == RECORD_NONE ? "" : modules_get(frame.module)->path, frame.offset);
    }
    for (size_t i = 0; i < count; i++)
        dprintf(STDERR_FILENO, "  libunwind #%zu %p\n", i, expected[i]);
    abort();
}

/* unw_backtrace is far faster, but its cache outlives unloaded code. */
static __attribute__((noinline)) size_t step_through(void **addresses, size_t room)
{
    unw_context_t context;
    unw_cursor_t cursor;
    size_t count = 0;
    unw_flush_cache(unw_local_addr_space, 0, 0);
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    while (count < room && unw_step(&cursor) > 0)
        unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&addresses[count++]);
    return count;
}

static size_t count_own_frames(void *const *addresses, size_t count, const struct call_frame *frame)
{
    size_t own = 0;
    while (own < count && (uintptr_t)addresses[own] != frame->return_address)
        own++;
    return own;
}

/* That frame is not on the stack. */
static void remove_starter(struct stack_trace *trace)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < trace->count; i++)
        if (address_of(trace->frames[i]) != thread_starter.routine &&
            address_of(trace->frames[i]) != thread_starter.creator)
            trace->frames[kept++] = trace->frames[i];
    trace->count = kept;
}

void backtrace_check(stack_id id, const struct call_frame *frame, enum record_allocator allocator)
{
    if (checking)
        return;
    checking = true;
    int saved_errno = errno;

    struct stack_trace trace;
    depot_get(id, &trace);
    void *addresses[ROOM];
    size_t count = (size_t)unw_backtrace(addresses, ROOM);
    size_t own = count_own_frames(addresses, count, frame);
    if (!agree(&trace, addresses + own, count - own)) {
        count = step_through(addresses, ROOM);
        own = count_own_frames(addresses, count, frame);
    }
    if (!agree(&trace, addresses + own, count - own))
        remove_starter(&trace);
    if (trace.allocator != allocator || !agree(&trace, addresses + own, count - own))
        fail(&trace, addresses + own, count - own);

    errno = saved_errno;
    checking = false;
}
