#include "reclaim/sweep.h"

#include "heap/heap.h"
#include "heap/usage.h"

static void look_ahead(const struct suspects *suspects, const struct suspect *suspect, bool whole)
{
    if (suspects->items + suspects->count - suspect <= 2 * FOUND_LOOKAHEAD)
        return;
    suspect += 2 * FOUND_LOOKAHEAD;
    if (suspect->standing != SUSPECT_DOOMED)
        return;
    struct block block = found_block_place(suspect->found);
    if (whole)
        block_prefetch(block);
    else
        __builtin_prefetch((const void *)block.tag, 1);
}

bool sweep_confirm(struct probation *probation)
{
    bool confirmed = true;
    vector_each(suspect, &probation->suspects) {
        struct block block;
        look_ahead(&probation->suspects, suspect, true);
        if (suspect->standing == SUSPECT_DOOMED &&
            !(suspect_is_in_place(suspect, &block) && block_checksum(block) == suspect->checksum)) {
            sites_get(&probation->sites, tag_stack(suspect->found.tag))->misuses++;
            confirmed = false;
        }
    }
    if (!confirmed)
        vector_each(suspect, &probation->suspects)
            if (suspect->standing == SUSPECT_DOOMED)
                suspect->standing = SUSPECT_LOST_AGAIN;
    return confirmed;
}

struct record_amount sweep_claim(struct probation *probation, struct words *swept)
{
    ASSERT(!world_is_stopped());
    struct record_amount amount = { 0 };
    size_t occupied = 0;
    vector_each(suspect, &probation->suspects) {
        struct block block;
        block_tag tag = suspect->found.tag;
        look_ahead(&probation->suspects, suspect, false);
        if (suspect->standing != SUSPECT_DOOMED || !suspect_is_in_place(suspect, &block))
            continue;
        if (!atomic_compare_exchange_strong(block.tag, &tag, tag_with_state(tag, BLOCK_FREED)))
            continue;
        swept->items[swept->count++] = block.start;
        occupied += block.size;
        suspect->standing = SUSPECT_SWEPT;
        amount.blocks++;
        amount.bytes += block_requested(block, tag);
    }
    usage_count_swept((int64_t)occupied);
    return amount;
}

void sweep_return(const struct words *swept)
{
    struct block block;
    vector_each(start, swept)
        if (block_find(*start, &block))
            heap_return(block);
    if (swept->count > 0)
        heap_flush(false);
}
