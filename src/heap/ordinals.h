/* Under `bilge trace`, which of its stack's blocks each block is; see protocol/trace.h.
 * Context: anywhere. */
#ifndef BILGE_HEAP_ORDINALS_H
#define BILGE_HEAP_ORDINALS_H

#include "heap/side_table.h"
#include "protocol/trace.h"

extern struct ordinals {
    struct trace_stack *stacks; /* NULL unless blocks are being numbered */
    struct side_table of_block;
} ordinals __attribute__((visibility("hidden")));

/* 0 if it has none. */
static inline block_label ordinals_label(uintptr_t start, stack_id stack)
{
    const uint32_t *ordinal = ordinals.stacks ? side_table_find(&ordinals.of_block, start) : NULL;
    return ordinal && *ordinal && stack < TRACE_MAX_STACKS
               ? label_of(ordinals.stacks[stack].hash, *ordinal)
               : 0;
}

#endif
