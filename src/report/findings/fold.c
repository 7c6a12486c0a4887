#include "report/findings/fold.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <string.h>

static bool starts_cycles(const struct group *group)
{
    return group->cycle && group->cycle->group == group;
}

static void add_cycles(struct cycle *sum, const struct cycle *cycle)
{
    if (sum->count == 0) {
        *sum = *cycle;
        return;
    }
    sum->count += cycle->count;
    if (cycle->smallest < sum->smallest)
        sum->smallest = cycle->smallest;
    if (cycle->largest > sum->largest)
        sum->largest = cycle->largest;
}

/* A site that owns itself, as the nodes of a list or a tree do, is one branch at any depth. The
 * root is kept apart, since it alone is what the program forgot to free. */
static struct branch *absorbing_branch(struct branch *owner, const struct group *group,
                                       const struct label *site)
{
    for (struct branch *branch = owner; branch; branch = branch->owner) {
        bool same_cycles = branch->cycles.count == 0 || !starts_cycles(group) ||
                           (branch->owner && branch->cycles.shape == group->cycle->shape);
        if (branch->calls->site == site && branch->kind == group->kind && same_cycles)
            return branch;
    }
    return NULL;
}

static struct branch *branch_for(struct digest *digest, struct table *index, struct branch *owner,
                                 const struct group *group)
{
    const struct call_list *calls = call_list_of(digest->labeller, group->stack);
    struct branch *absorbing = absorbing_branch(owner, group, calls->site);
    if (absorbing)
        return absorbing;
    size_t depth = 0;
    for (const struct branch *branch = owner; branch; branch = branch->owner)
        depth++;
    if (depth > DIGEST_MAX_DEPTH)
        owner = owner->owner;
    uintptr_t key[] = { (uintptr_t)owner, (uintptr_t)calls->site, group->kind,
                        starts_cycles(group) ? group->cycle->shape : RECORD_SHAPES };
    void **slot = table_slot(index, key, sizeof key);
    if (!*slot) {
        struct branch branch = { .kind = group->kind, .calls = calls, .owner = owner };
        *slot = pool_copy(digest->pool, &branch, sizeof branch);
        POOL_APPEND(digest->pool, owner->branches, owner->branch_count) = *slot;
    }
    return *slot;
}

void fold_groups(struct digest *digest, struct table *index, struct finding *finding,
                 const struct group *root)
{
    struct branch **branches = XNEWVEC(struct branch *, 1 + root->descendant_count);
    for (size_t i = 0; i <= root->descendant_count; i++) {
        const struct group *group = &root[i];
        if (group->retained.blocks == 0) {
            i += group->descendant_count;
            continue;
        }
        branches[i] =
            i ? branch_for(digest, index, branches[group->owner - root], group) : &finding->root;
        if (group->suppressed_by)
            continue;
        amount_add(&branches[i]->own, group->amount);
        amount_add(&finding->reclaimed, group->reclaimed);
        for (size_t age = 0; age < RECORD_GENERATIONS; age++)
            finding->generations[age] += group->generations[age];
        if (starts_cycles(group))
            add_cycles(&branches[i]->cycles, group->cycle);
    }
    free(branches);
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;
    int order = amount_compare(a->retained, b->retained);
    if (!order)
        order = strcmp(a->calls->site->text, b->calls->site->text);
    if (!order)
        order = COMPARE(a->kind, b->kind);
    return order ? order : COMPARE(a->cycles.shape, b->cycles.shape);
}

void fold_finish(struct branch *branch)
{
    branch->retained = branch->own;
    for (size_t i = 0; i < branch->branch_count; i++) {
        fold_finish(branch->branches[i]);
        amount_add(&branch->retained, branch->branches[i]->retained);
    }
    if (branch->branch_count > 1)
        qsort(branch->branches, branch->branch_count, sizeof(struct branch *), compare_branches);
}
