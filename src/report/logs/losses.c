#include "report/logs/losses.h"

struct ledger {
    struct pool *pool;
    struct table *by_stack;
    size_t depth;
    struct loss *losses;
    size_t count;
};

static void add(struct ledger *ledger, struct stack *stack, enum leak_kinds kind,
                struct record_amount amount, uint64_t indirect_bytes)
{
    if (!amount.blocks)
        return;
    uintptr_t key[2 + RECORD_MAX_FRAMES] = { kind, stack->allocator };
    size_t frames = 0;
    for (; frames < stack->frame_count && frames < ledger->depth && frames < RECORD_MAX_FRAMES;
         frames++)
        key[2 + frames] = (uintptr_t)stack->frames[frames];
    void **slot = table_slot(ledger->by_stack, key, (2 + frames) * sizeof *key);
    if (!*slot) {
        *slot = &ledger->losses[ledger->count];
        ledger->losses[ledger->count] =
            (struct loss){ .stack = stack, .kind = kind, .order = ledger->count };
        ledger->count++;
    }
    struct loss *loss = *slot;
    amount_add(&loss->amount, amount);
    loss->indirect_bytes += indirect_bytes;
}

static struct record_amount definite_part(const struct group *group, enum cycle_view view)
{
    const struct cycle *cycle = group->cycle;
    if (group->owner || group->kind == RECORD_INDIRECT)
        return (struct record_amount){ 0 };
    if (!cycle || cycle->shape == RECORD_SELF_LOOP)
        return group->amount;
    if (view == CYCLES_INDIRECT)
        return (struct record_amount){ 0 };
    if (cycle->count >= group->amount.blocks)
        return group->amount;
    return (struct record_amount){ cycle->count,
                                   group->amount.bytes / group->amount.blocks * cycle->count };
}

struct loss *losses_of(struct pool *pool, const struct process *process, enum cycle_view view,
                       size_t depth, size_t *count)
{
    struct ledger ledger = { pool, table_new(pool), depth,
                             POOL_NEW(pool, struct loss, 2 * process->group_count), 0 };
    for (size_t i = 0; i < process->group_count; i++) {
        const struct group *group = &process->groups[i];
        if (group->suppressed_by)
            continue;
        if (group->kind == RECORD_POSSIBLE)
            add(&ledger, group->stack, LEAK_POSSIBLE, group->amount, 0);
        if (!kind_is_lost(group->kind))
            continue;
        struct record_amount definite = definite_part(group, view);
        struct record_amount rest = { group->amount.blocks - definite.blocks,
                                      group->amount.bytes - definite.bytes };
        add(&ledger, group->stack, LEAK_DEFINITE, definite, group->retained.bytes - definite.bytes);
        add(&ledger, group->stack, LEAK_INDIRECT, rest, 0);
    }
    *count = ledger.count;
    return ledger.losses;
}
