#include "report/logs/losses.h"

struct ledger {
    struct pool *pool;
    struct table *by_stack;
    size_t depth;
    struct loss *losses;
    size_t count;
};

static void add(struct ledger *ledger, const struct group *group, enum leak_kinds kind,
                struct record_amount amount, uint64_t indirect_bytes)
{
    if (!amount.blocks)
        return;
    struct stack *stack = group->stack;
    uintptr_t key[3 + RECORD_MAX_FRAMES] = { kind, stack->allocator,
                                             (uintptr_t)group->suppressed_by };
    size_t frames = 0;
    for (; frames < stack->frame_count && frames < ledger->depth && frames < RECORD_MAX_FRAMES;
         frames++)
        key[3 + frames] = (uintptr_t)stack->frames[frames];
    void **slot = table_slot(ledger->by_stack, key, (3 + frames) * sizeof *key);
    if (!*slot) {
        *slot = &ledger->losses[ledger->count];
        ledger->losses[ledger->count] = (struct loss){ .stack = stack,
                                                       .group = group,
                                                       .kind = kind,
                                                       .order = ledger->count,
                                                       .rule = group->suppressed_by };
        ledger->count++;
    }
    struct loss *loss = *slot;
    amount_add(&loss->amount, amount);
    loss->indirect_bytes += indirect_bytes;
}

static struct record_amount definite_part(const struct group *group, enum loss_view view)
{
    const struct cycle *cycle = group->cycle;
    if (group->owner || group->kind == RECORD_INDIRECT)
        return (struct record_amount){ 0 };
    if (!cycle || cycle->shape == RECORD_SELF_LOOP)
        return group->amount;
    if (view == AS_LEAK_SANITIZER)
        return (struct record_amount){ 0 };
    if (cycle->count >= group->amount.blocks)
        return group->amount;
    return (struct record_amount){ cycle->count,
                                   group->amount.bytes / group->amount.blocks * cycle->count };
}

/* libc has a list of open files, but none of directories. Zero for what is not a block. */
static enum leak_kinds valgrind_kind_of_kept(enum record_kind kind)
{
    return kind == RECORD_REACHABLE || kind == RECORD_STREAM ? LEAK_REACHABLE
           : kind == RECORD_DIRECTORY                        ? LEAK_DEFINITE
                                                             : 0;
}

struct loss *losses_of(struct pool *pool, const struct process *process, enum loss_view view,
                       size_t depth, size_t *count)
{
    struct ledger ledger = { pool, table_new(pool), depth,
                             POOL_NEW(pool, struct loss, 2 * process->group_count), 0 };
    for (size_t i = 0; i < process->group_count; i++) {
        const struct group *group = &process->groups[i];
        if (group->suppressed_by && view != AS_VALGRIND)
            continue;
        if (group->kind == RECORD_POSSIBLE)
            add(&ledger, group, LEAK_POSSIBLE, group->amount, 0);
        if (view == AS_VALGRIND && valgrind_kind_of_kept(group->kind))
            add(&ledger, group, valgrind_kind_of_kept(group->kind), group->amount, 0);
        if (group->kind > RECORD_INDIRECT)
            continue;
        struct record_amount definite = definite_part(group, view);
        struct record_amount rest = { group->amount.blocks - definite.blocks,
                                      group->amount.bytes - definite.bytes };
        add(&ledger, group, LEAK_DEFINITE, definite,
            group->retained.bytes - (group->suppressed_by ? 0 : definite.bytes));
        add(&ledger, group, LEAK_INDIRECT, rest, 0);
    }
    *count = ledger.count;
    return ledger.losses;
}
