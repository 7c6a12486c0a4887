#include "backtrace/memo.h"

#include "os/memory.h"

#include <stdatomic.h>
#include <string.h>

enum {
    FIRST_SIZE = 32 << 10,
    LARGEST_SIZE = 2 << 20,
    GROWTH = 4,
    SHARED_BUDGET = 32 << 20, /* for all threads' growth together */
    BYTES_PER_BUCKET = 128,
    BYTES_PER_HINT = 512,
};

static _Atomic size_t budget_spent;

static size_t buckets_size(const struct memo *memo)
{
    return (memo->bucket_mask + 1) * sizeof *memo->buckets;
}

static bool move_to_new_mapping(struct memo *memo, uint32_t size)
{
    uint32_t *buckets = os_map_private(size);
    if (!buckets)
        return false;
    if (memo->buckets)
        os_unmap(memo->buckets, memo->size);
    *memo = (struct memo){ buckets, size / BYTES_PER_BUCKET - 1, size, 0 };
    return true;
}

static void try_to_grow(struct memo *memo)
{
    size_t extra = (size_t)memo->size * (GROWTH - 1);
    if (memo->size >= LARGEST_SIZE)
        return;
    if (atomic_fetch_add(&budget_spent, extra) + extra > SHARED_BUDGET ||
        !move_to_new_mapping(memo, memo->size * GROWTH))
        atomic_fetch_sub(&budget_spent, extra);
}

bool memo_reset(struct memo *memo)
{
    if (!memo->buckets && !move_to_new_mapping(memo, FIRST_SIZE))
        return false;
    size_t hints = memo->size / BYTES_PER_HINT;
    memo->used = (uint32_t)((char *)&memo_scratch(memo)->hints[hints] - (char *)memo->buckets);
    memset(memo->buckets, 0, memo->used);
    memo_scratch(memo)->hint_mask = hints - 1;
    return true;
}

struct walk_scratch *memo_scratch(const struct memo *memo)
{
    return (struct walk_scratch *)((char *)memo->buckets + buckets_size(memo));
}

void memo_add(struct memo *memo, const struct call_frame *frame, enum record_allocator allocator,
              size_t load_count, stack_id id)
{
    const struct stack_load *rest = memo_scratch(memo)->loads, *end = rest + load_count;
    uintptr_t origin = memo_root(frame, allocator), value = frame->return_address;
    const struct stack_load *differing = memo_descend(memo, frame, allocator);
    if (differing) {
        while (rest < end && rest->offset != differing->offset)
            rest++;
        if (rest == end)
            return;
        origin = (uintptr_t)differing;
        value = (rest++)->value;
    }

    size_t count = (size_t)(end - rest);
    size_t size = align_up(offsetof(struct memo_node, loads) + (count + 1) * sizeof *rest, 8);
    if (memo->used + size > memo->size) {
        try_to_grow(memo);
        memo_reset(memo);
        return;
    }
    struct memo_node *node = (struct memo_node *)((char *)memo->buckets + memo->used);
    uint32_t *bucket = memo_bucket(memo, origin, value);
    node->origin = origin;
    node->value = value;
    node->next = *bucket;
    memcpy(node->loads, rest, count * sizeof *rest);
    node->loads[count] = (struct stack_load){ WALK_START_OFFSET, MEMO_END | id };
    *bucket = memo->used;
    memo->used += (uint32_t)size;
}
