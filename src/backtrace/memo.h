/* Stacks that one thread has walked, kept so that it can recognise them without unwinding.
 *
 * A walk is a function of where it starts and of the stack words that it loads. So if those words
 * hold the same values again, the stack is the same. Their places are known, which lets the
 * processor load them all at once, where unwinding must wait for each in turn.
 *
 * Walks form a trie with compressed paths: a node lists the remaining loads of one walk, and a load
 * that finds another value leads, through a hash table, to another node. Loads are checked in
 * order, so none is made that a walk would not make.
 *
 * Context: the owning thread, not reentrant. */
#ifndef BILGE_BACKTRACE_MEMO_H
#define BILGE_BACKTRACE_MEMO_H

#include "backtrace/depot.h"
#include "backtrace/walk.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memo_node {
    uintptr_t origin; /* the address of the load that differed, or memo_root() */
    uintptr_t value;  /* what it found */
    uint32_t next;    /* in the bucket */
    /* The last is at WALK_START_OFFSET, and cannot match: it holds MEMO_END and the stack's id. */
    struct stack_load loads[];
};

#define MEMO_END ((uintptr_t)1 << 63)

struct memo {
    /* One mapping: the buckets, scratch space, the nodes. A node is named by its byte offset. */
    uint32_t *buckets;
    uint32_t bucket_mask;
    uint32_t size, used;
};

static inline uintptr_t memo_root(const struct call_frame *frame, enum record_allocator allocator)
{
    return (uintptr_t)frame | (uintptr_t)allocator << 56;
}

static inline uint32_t *memo_bucket(const struct memo *memo, uintptr_t origin, uintptr_t value)
{
    return &memo->buckets[(origin * 8 + value) * 0x9e3779b97f4a7c15 >> 40 & memo->bucket_mask];
}

/* Follows the trie as far as the stack agrees. Returns the load at which that ends, or NULL. */
static inline __attribute__((always_inline)) const struct stack_load *
memo_descend(const struct memo *memo, const struct call_frame *frame,
             enum record_allocator allocator)
{
    const struct stack_load *load = NULL;
    uintptr_t origin = memo_root(frame, allocator), value = frame->return_address;
    for (uint32_t at = *memo_bucket(memo, origin, value); at;) {
        const struct memo_node *node = (const void *)((const char *)memo->buckets + at);
        if (__builtin_expect(node->origin != origin || node->value != value, 0)) {
            at = node->next;
            continue;
        }
        load = node->loads;
#pragma GCC unroll 8
        for (int left = WALK_MAX_LOADS; left > 0; left--, load++)
            if (__builtin_expect(stack_load_again(load, frame) != load->value, 0))
                break;
        if (load->offset == WALK_START_OFFSET)
            break;
        origin = (uintptr_t)load;
        value = stack_load_again(load, frame);
        at = *memo_bucket(memo, origin, value);
    }
    return load;
}

/* Returns STACK_UNKNOWN on a miss. */
static inline __attribute__((always_inline)) stack_id
memo_find(const struct memo *memo, const struct call_frame *frame, enum record_allocator allocator)
{
    const struct stack_load *last = memo_descend(memo, frame, allocator);
    return last && last->offset == WALK_START_OFFSET ? (stack_id)last->value : STACK_UNKNOWN;
}

/* Makes the memo empty and ready for use. False if there is no memory for it. */
bool memo_reset(struct memo *memo);

struct walk_scratch *memo_scratch(const struct memo *memo);

/* Remembers the walk whose loads are in the scratch space. A full memo starts afresh. */
void memo_add(struct memo *memo, const struct call_frame *frame, enum record_allocator allocator,
              size_t load_count, stack_id id);

#endif
