#include "trace/quarry.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>

enum { MOST_VISITED = 1 << 20, FILTER_SIZE = 1 << 16 };

static int compare_labels(const void *a, const void *b)
{
    return COMPARE(*(const block_label *)a, *(const block_label *)b);
}

static bool is_member(struct quarry *quarry, const struct heap_block *block)
{
    block_label label = blocks_label(quarry->subject, block);
    return bsearch(&label, quarry->cycle.items, quarry->cycle.count, sizeof label, compare_labels);
}

static bool block_has(const struct heap_block *block, uint64_t address)
{
    return address - block->start < block->size || address == block->start;
}

bool quarry_is_at(struct quarry *quarry, uint64_t value)
{
    struct heap_block block;
    return block_has(&quarry->block, untagged(value)) ||
           (quarry->cycle.count && blocks_find(quarry->subject, untagged(value), &block) &&
            is_member(quarry, &block));
}

static int compare_with_block(const void *key, const void *item)
{
    const struct heap_block *block = item;
    uint64_t address = *(const uint64_t *)key;
    return block_has(block, address) ? 0 : COMPARE(address, block->start);
}

bool quarry_has_part_at(const struct quarry *quarry, uint64_t value)
{
    uint64_t address = untagged(value);
    return bsearch(&address, quarry->parts, quarry->part_count, sizeof *quarry->parts,
                   compare_with_block);
}

struct gathering {
    struct quarry *quarry;
    bool filter[FILTER_SIZE]; /* by ordinal */
};

static bool may_be_member(void *context, uint32_t ordinal)
{
    const struct gathering *gathering = context;
    return gathering->filter[ordinal % FILTER_SIZE];
}

static void gather_block(void *context, const struct heap_block *block)
{
    struct quarry *quarry = ((struct gathering *)context)->quarry;
    if (quarry->part_count <= quarry->cycle.count &&
        (block->start == quarry->block.start || is_member(quarry, block)))
        quarry->parts[quarry->part_count++] = *block;
}

void quarry_gather(struct quarry *quarry)
{
    if (!quarry->parts)
        quarry->parts = xcalloc(quarry->cycle.count + 1, sizeof *quarry->parts);
    quarry->parts[0] = quarry->block;
    quarry->part_count = quarry->cycle.count == 0;
    if (quarry->cycle.count == 0)
        return;
    struct gathering gathering = { .quarry = quarry };
    gathering.filter[label_ordinal(quarry->label) % FILTER_SIZE] = true;
    for (size_t i = 0; i < quarry->cycle.count; i++)
        gathering.filter[label_ordinal(quarry->cycle.items[i]) % FILTER_SIZE] = true;
    blocks_each(quarry->subject, may_be_member, gather_block, &gathering);
}

/* Growing it in place gives it another label, and makes it another block. */
bool quarry_was_freed(struct quarry *quarry)
{
    struct heap_block now;
    return !blocks_find(quarry->subject, quarry->block.start, &now) ||
           now.start != quarry->block.start || blocks_label(quarry->subject, &now) != quarry->label;
}

struct node {
    struct heap_block block;
    struct node **referrers;
    size_t referrer_count;
    bool is_on_loop;
};

struct walk {
    struct subject *subject;
    struct pool *pool;
    struct table *by_start;
    struct node **queue;
    size_t count;
};

static struct node *reach(struct walk *walk, const struct heap_block *block)
{
    void **slot = table_slot(walk->by_start, &block->start, sizeof block->start);
    if (!*slot) {
        *slot = pool_copy(walk->pool, &(struct node){ .block = *block }, sizeof(struct node));
        POOL_APPEND(walk->pool, walk->queue, walk->count) = *slot;
    }
    return *slot;
}

static void reach_from(struct walk *walk, struct node *node)
{
    for (uint64_t offset = 0; offset + MACHINE_WORD <= node->block.size; offset += MACHINE_WORD) {
        struct heap_block block;
        uint64_t word = tracee_word(walk->subject->tracee, node->block.start + offset);
        if (!blocks_find(walk->subject, untagged(word), &block))
            continue;
        struct node *target = reach(walk, &block);
        POOL_APPEND(walk->pool, target->referrers, target->referrer_count) = node;
    }
}

/* Of all that it leads to, what leads back to it. */
struct labels quarry_find_cycle(struct quarry *quarry)
{
    /* A mapping is a root, so a block that it points to is not lost, and it lies on no lost cycle.
     */
    if (!address_is_in_heap(quarry->subject, quarry->block.start))
        return (struct labels){ 0 };
    struct walk walk = { quarry->subject, .pool = pool_new() };
    walk.by_start = table_new(walk.pool);
    reach(&walk, &quarry->block)->is_on_loop = true;
    for (size_t i = 0; i < walk.count && walk.count < MOST_VISITED; i++)
        reach_from(&walk, walk.queue[i]);

    size_t count = 1;
    for (size_t i = 0; i < count && i < walk.count; i++)
        for (size_t r = 0; r < walk.queue[i]->referrer_count; r++) {
            struct node *referrer = walk.queue[i]->referrers[r];
            if (!referrer->is_on_loop)
                walk.queue[count++] = referrer;
            referrer->is_on_loop = true;
        }
    struct labels cycle = { 0 };
    if (count > 1) {
        cycle =
            (struct labels){ POOL_NEW(quarry->subject->report->pool, block_label, count), count };
        for (size_t i = 0; i < count; i++)
            cycle.items[i] = blocks_label(quarry->subject, &walk.queue[i]->block);
        qsort(cycle.items, count, sizeof *cycle.items, compare_labels);
    }
    pool_free(walk.pool);
    return cycle;
}

void quarry_free(struct quarry *quarry)
{
    free(quarry->parts);
}
