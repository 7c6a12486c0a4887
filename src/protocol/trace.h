/* How `bilge trace` knows a block again in another run, and hears of its birth.
 *
 * A block's label is a hash of its stack and its ordinal among that stack's blocks. The option
 * `trace-at` lists labels, each as 16 hexadecimal digits. When a process makes a block with such a
 * label, it sends CHANNEL_TRACE with a struct trace_notice as the record, and waits. The answer is
 * a uint32_t: the next ordinal of that stack that the tracer wants to hear of, or 0. */
#ifndef BILGE_PROTOCOL_TRACE_H
#define BILGE_PROTOCOL_TRACE_H

#include <stdint.h>

/* 0 is none. */
typedef uint64_t block_label;

static inline block_label label_of(uint32_t stack_hash, uint32_t ordinal)
{
    return (block_label)stack_hash << 32 | ordinal;
}

static inline uint32_t label_stack(block_label label)
{
    return (uint32_t)(label >> 32);
}

static inline uint32_t label_ordinal(block_label label)
{
    return (uint32_t)label;
}

enum { TRACE_LABEL_DIGITS = 16, TRACE_MAX_STACKS = 1 << 22, TRACE_STACK_CALLS = 4 };

/* One for each id in the depot. The tracer reads these, and may write `wanted`. */
struct trace_stack {
    _Atomic uint32_t hash; /* 0 until the rest is filled in */
    _Atomic uint32_t count;
    _Atomic uint32_t wanted;           /* an ordinal, or 0 */
    uint64_t calls[TRACE_STACK_CALLS]; /* the innermost return addresses */
};

/* A wanted mapping is placed in a slot of its own, where it has no neighbour and room to grow. */
enum { TRACE_MAX_MAPPINGS = 1024 };
#define TRACE_MAPPING_SPACING ((uint64_t)1 << 34)

struct trace_mapping {
    block_label label; /* 0 once all of it has been unmapped */
    uint64_t extent, mapped;
    uint32_t stack;
};

/* Not a round number, which a small integer after some zeros would match as an unaligned pointer.
 */
static inline uint64_t trace_mapping_start(uint64_t slot)
{
    return (uint64_t)0x31a793e00000 + slot * TRACE_MAPPING_SPACING;
}

/* TRACE_MAX_MAPPINGS or more for any other address. */
static inline uint64_t trace_mapping_slot(uint64_t address)
{
    return (address - trace_mapping_start(0)) / TRACE_MAPPING_SPACING;
}

/* All addresses are the sender's. */
struct trace_notice {
    block_label label;
    uint64_t block; /* inverted, so that the dead stack is not left with a pointer to it */
    uint64_t frame; /* of the interposer, which tells the thread */
    uint64_t heap_start;
    uint64_t stacks;   /* of the array of struct trace_stack */
    uint64_t ordinals; /* of the side table */
    uint64_t mappings; /* of the array of struct trace_mapping */
};

#endif
