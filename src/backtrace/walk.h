/* Unwinds the calling thread's stack. It never faults: where rules are missing or wrong, the stack
 * ends. Context: that of writer_enter. */
#ifndef BILGE_BACKTRACE_WALK_H
#define BILGE_BACKTRACE_WALK_H

#include "backtrace/depot.h"
#include "backtrace/readable.h"
#include "backtrace/rule.h"
#include "os/cpu.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where an interposer's frame pointer points. The caller's stack pointer is just past it. */
struct call_frame {
    uintptr_t caller_rbp;
    uintptr_t return_address;
};

enum {
    WALK_START_OFFSET = offsetof(struct call_frame, return_address),
    WALK_MAX_LOADS = 96, /* more than three for each frame */
};

/* A word of the stack on which a walk depended. */
struct __attribute__((packed, aligned(4))) stack_load {
    int32_t offset; /* from the call frame */
    uintptr_t value;
};

static inline uintptr_t stack_load_again(const struct stack_load *load,
                                         const struct call_frame *frame)
{
    return *(const uintptr_t *)((uintptr_t)frame + (uintptr_t)(intptr_t)load->offset);
}

struct walk {
    frame_id frames[RECORD_MAX_FRAMES]; /* padded with FRAME_NONE */
    uint32_t load_count;
    bool repeatable; /* the loads decide the frames, and are safe to make again */
};

/* The return point last seen with a given stack pointer. Mostly it is still there, so a walk need
 * not wait for a return address to be loaded and looked up before it goes on to the next. */
struct walk_hint {
    _Alignas(32) uintptr_t address;
    frame_id frame;
    struct unwind_rule rule;
};

/* One thread's, from walk to walk. The hints must be zeroed when code has been unloaded. */
struct walk_scratch {
    struct stack_load loads[WALK_MAX_LOADS]; /* without the first return address */
    size_t hint_mask;
    struct walk_hint hints[];
};

enum walk_step {
    WALK_TO_CALLER,
    WALK_OVER_SIGNAL,
    WALK_IN_NO_MODULE,
    WALK_ENDED, /* at the outermost frame, or one that cannot be passed */
};

/* Moves any stopped thread's position one frame outward. It takes no lock and stores nothing.
 * `readable` starts empty, and spares the next step a probe. Context: anywhere. */
enum walk_step walk_outward(struct os_position *position, struct span *readable);

/* Whether the code before a return address has an unwind table. Context: anywhere. */
bool walk_has_table(uintptr_t address);

/* `scratch` may be NULL. */
void walk_stack(struct walk *walk, const struct call_frame *frame, struct walk_scratch *scratch);

#endif
