/* Compares a record's stacks with those of all allocations, freed or not. That shows which of their
 * frames serve several callers. Context: a worker, inside arena_try. */
#ifndef BILGE_COLLECT_CALLERS_H
#define BILGE_COLLECT_CALLERS_H

#include "backtrace/depot.h"
#include "base/arena.h"
#include "record/format.h"

/* A stack as a record has it: without the frames of bilge's own wrappers. Returns whether it was
 * too deep to be captured whole. */
bool callers_get(stack_id id, struct stack_trace *trace);

/* Sets `shared_frames` and `spared_frames`. The first `lost_count` stacks have lost blocks. */
void callers_compare(struct arena *arena, struct record_stack *stacks, size_t count,
                     size_t lost_count, const struct record_frame *frames);

#endif
