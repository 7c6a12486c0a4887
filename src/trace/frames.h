/* The frames of a stopped thread, by libunwind, and the report's stack for them. */
#ifndef BILGE_TRACE_FRAMES_H
#define BILGE_TRACE_FRAMES_H

#include "trace/subject.h"

struct live_frame {
    uint64_t pc; /* where it goes on */
    uint64_t sp;
    uint64_t top;    /* its caller's stack pointer; `sp` for the outermost */
    bool is_in_call; /* so its variables are those of the instruction before `pc` */
    register_set known;
    uint64_t general[MACHINE_REGISTERS];
    uint64_t saved_at[MACHINE_REGISTERS]; /* where a callee keeps a register for it, or 0 */
};

/* Innermost first. */
struct live_frames {
    const struct live_frame *items;
    size_t count;
};

enum { FRAMES_MOST = 4096 };

/* At most `limit` frames, which last until the next call. There is at least one. */
struct live_frames frames_unwind(struct subject *subject, const struct task *task, size_t limit);

void frames_close(struct subject *subject);

/* The innermost frame, as far as the registers tell it. */
struct live_frame frame_of_task(const struct task *task, uint64_t top);

/* A preserved register that a frame has not saved is still its caller's. */
static inline bool frame_uses_register(struct live_frames frames, size_t depth, size_t number)
{
    return depth + 1 == frames.count ||
           frames.items[depth + 1].saved_at[number] != frames.items[depth].saved_at[number];
}

/* Whether a word of the frame only keeps a register for its caller. */
bool frame_slot_is_callers(struct live_frames frames, size_t depth, uint64_t slot);

static inline uint64_t frame_instruction(const struct live_frame *frame)
{
    return frame->pc - frame->is_in_call;
}

/* A stack that outlasts its frames. Each address lies just past the start of an instruction, or at
 * its end. */
struct backtrace {
    size_t count;
    uint64_t addresses[RECORD_MAX_FRAMES], tops[RECORD_MAX_FRAMES];
    uint64_t callee; /* an address in the function of bilge's that was called, or 0 */
};

/* From the frame at `first` outward, less bilge's own at the inner end. */
struct backtrace backtrace_of(struct subject *subject, struct live_frames frames, size_t first);

/* Of a thread that a watch on a word has just stopped. */
struct backtrace backtrace_of_task(struct subject *subject, const struct task *task);

/* With symbols, and with the functions put back that a tail call has taken off the stack. */
struct stack *backtrace_stack(struct subject *subject, const struct backtrace *backtrace);

/* One frame, with its symbols. */
struct frame *backtrace_frame(struct subject *subject, uint64_t address);

#endif
