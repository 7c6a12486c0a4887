#include "report/load/order.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>

static int compare_siblings(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    if (a->owner != b->owner)
        return COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner);
    int order = amount_compare(a->retained, b->retained);
    if (!order)
        order = COMPARE(a->kind, b->kind);
    if (!order)
        order = stack_compare(a->stack, b->stack);
    if (!order)
        order = amount_compare(a->amount, b->amount);
    if (!order && a->cycle)
        order = COMPARE(a->cycle->shape, b->cycle->shape);
    return order ? order : COMPARE(a, b);
}

static void measure_trees(struct group *groups, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        struct group *group = &groups[i];
        amount_add(&group->retained, group->amount);
        if (group->owner) {
            amount_add(&group->owner->retained, group->retained);
            group->owner->descendant_count += 1 + group->descendant_count;
        }
    }
}

void process_take_groups(struct pool *pool, struct process *process, struct group *groups,
                         size_t count)
{
    for (struct group *group = groups; group < groups + count; group++)
        if (group->kind == RECORD_MAPPING) {
            group->holder = group->owner;
            group->owner = NULL;
        }
    measure_trees(groups, count);
    struct group **sorted = XNEWVEC(struct group *, count);
    struct group **moved = XCNEWVEC(struct group *, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &groups[i];
    qsort(sorted, count, sizeof(struct group *), compare_siblings);

    /* Sorted by owner, so each owner has been placed before its turn comes. */
    struct group *next = process->groups = POOL_NEW(pool, struct group, count);
    process->group_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct group *group = sorted[i];
        struct group *owner = group->owner ? moved[group->owner - groups] : NULL;
        if (owner && i > 0 && group->owner != sorted[i - 1]->owner)
            next = owner + 1;
        *next = *group;
        next->owner = owner;
        if (group->cycle && group->cycle->group == group)
            group->cycle->group = next;
        moved[group - groups] = next;
        next += 1 + group->descendant_count;
    }
    for (struct group *group = process->groups; group < process->groups + count; group++)
        if (group->holder)
            group->holder = moved[group->holder - groups];
    free(moved);
    free(sorted);
}
