#include "spill/losses.h"

#include "heap/lanes.h"
#include "reclaim/attachments.h"
#include "spill/ledger.h"

enum {
    /* Less cannot fill enough pages, and is better told whole at the end. */
    WORTH_WRITING_OFF = 256 << 10,
    /* A stack that has lost less, and only once, stays with jemalloc. */
    WORTH_A_LANE = 16 << 10,
    /* Blocks tagged between two chances for the program to change protections. */
    SPELL = 4096,
};

static struct range range_of(struct block block)
{
    return (struct range){ block.start, block.start + block.size };
}

static bool may_write_off(struct found_block found, const struct roots *roots,
                          const struct map *answers, struct unasked *unasked)
{
    struct range range = range_of(found_block_place(found));
    return (tag_has_state(found.tag, BLOCK_LIVE) ||
            (tag_has_state(found.tag, BLOCK_WATCHED) && !attachment_find(found.start))) &&
           answer_for(answers, tag_stack(found.tag), unasked) == RULE_ALLOWS &&
           tag_stack(found.tag) != STACK_UNKNOWN && !chunks_are(range, CHUNK_MANAGED) &&
           (roots->special.count == 0 || !ranges_overlap(&roots->special, range));
}

void losses_choose(struct new_losses *losses, struct arena *arena, struct census *census,
                   struct roots *roots, const struct map *answers, struct unasked *unasked,
                   struct explanation *explanation)
{
    struct marker *marker = &census->marker;
    /* While the kernel may hold pointers, all that the marker did not reach is possibly lost. */
    struct found_blocks *unreached = roots->doubt ? &census->possible : &census->lost;
    *losses = (struct new_losses){ .blocks.arena = arena, .in_doubt = roots->doubt };
    vector_copy(&losses->reached, &marker->written_off, arena);
    size_t occupied = 0, left = 0;
    vector_each(found, unreached)
        occupied += marker_colour(marker, found->start) ? 0 : found_block_place(*found).size;
    if (occupied < WORTH_WRITING_OFF)
        return;
    vector_each(found, unreached)
        if (!may_write_off(*found, roots, answers, unasked))
            marker_add_block(marker, found->start);
    marker_run(marker, COLOUR_KEPT);
    vector_reserve(&losses->blocks, unreached->count);
    vector_each(found, unreached) {
        if (marker_colour(marker, found->start) != COLOUR_NONE) {
            unreached->items[left++] = *found;
            losses->withheld += chunk_is(chunk_of(found->start), CHUNK_MANAGED)
                                    ? found_block_place(*found).size
                                    : 0;
            continue;
        }
        struct block block = found_block_place(*found);
        vector_push(&losses->blocks, *found);
        losses->amount.blocks++;
        losses->amount.bytes += block_requested(block, found->tag);
        losses->occupied += block.size;
    }
    unreached->count = left;
    if (!roots->doubt)
        explain_lost(explanation, &losses->blocks, false, roots->arena, &roots->pagemap);
    else
        vector_each(found, &losses->blocks)
            explanation_add_plain(explanation, *found, RECORD_POSSIBLE);
}

static unsigned lane_for(uint32_t site)
{
    static uint8_t lanes[CHUNK_PAGES];
    static unsigned given;
    if (page_set_has(ledger_hiding_sites(), site))
        return LANE_KEPT;
    if (!lanes[site])
        lanes[site] = (uint8_t)(LANE_FIRST + given++ % (LANES - LANE_FIRST));
    return lanes[site];
}

static void note_in_chunks(struct range range, uint32_t site)
{
    for (size_t index = chunk_of(range.start); index <= chunk_of(range.end - 1); index++) {
        struct chunk *chunk = chunk_record(index);
        if (!chunk_is(index, CHUNK_HAS_LOSSES))
            chunk_flags[index] |= CHUNK_HAS_LOSSES;
        page_set_add(&chunk->losers, site);
        atomic_store_explicit(&chunk->new_losses, chunk->new_losses + range_size(range),
                              memory_order_relaxed);
    }
}

static void note_in_account(struct account *account, stack_id stack, size_t bytes, uint32_t round)
{
    account->lost_bytes += bytes;
    account->collections += account->last_collection != round;
    account->last_collection = round;
    account->is_past_guard |=
        account->collections >= SITE_COLLECTIONS && account->lost_bytes >= SITE_BYTES;
    if ((account->lost_bytes >= WORTH_A_LANE || account->collections > 1) &&
        lane_of(stack) != lane_for(account->site))
        lane_assign(stack, lane_for(account->site));
}

/* Returns the size that it occupies, if it was written off. */
static size_t write_off(struct found_block found, uint32_t round)
{
    stack_id stack = tag_stack(found.tag);
    struct account *account = ledger_open(stack);
    struct block block;
    bool in_place = block_find(found.start, &block) && block.start == found.start;
    size_t bytes = in_place ? block_requested(block, found.tag) : 0;
    if (!account)
        return 0;
    note_in_account(account, stack, bytes, round);
    bool managed = in_place && chunks_are(range_of(block), CHUNK_MANAGED);
    if (!in_place || managed ||
        !atomic_compare_exchange_strong(block.tag, &found.tag,
                                        tag_with_state(found.tag, BLOCK_LOST))) {
        /* It has been explained already. */
        ledger_note_return(stack, bytes);
        if (!managed)
            ledger_note_use(stack);
        return 0;
    }
    note_in_chunks(range_of(block), account->site);
    return block.size;
}

static void note_reached(uintptr_t start)
{
    struct block block;
    if (!block_find(start, &block))
        return;
    for (uintptr_t page = align_down(start, OS_PAGE_SIZE); page < start + block.size;
         page += OS_PAGE_SIZE)
        page_set_add(&chunk_record(chunk_of(page))->used, page_in_chunk(page));
}

void losses_write_off(const struct new_losses *losses)
{
    static uint32_t round;
    const struct found_blocks *blocks = &losses->blocks;
    size_t occupied = 0;
    vector_each(start, &losses->reached)
        note_reached(*start);
    round++;
    for (size_t next = 0; next < blocks->count;) {
        chunks_begin_touching();
        for (size_t end = next + SPELL; next < end && next < blocks->count; next++) {
            found_blocks_look_ahead(blocks, next);
            occupied += write_off(blocks->items[next], round);
        }
        chunks_end_touching();
    }
    usage_count_swept((int64_t)occupied);
}

void losses_take_back(struct block block)
{
    if (!block_change_state(block, BLOCK_LOST, thread_usual_state))
        return;
    block_tag tag = block_read_tag(block);
    ledger_note_use(tag_stack(tag));
    ledger_note_return(tag_stack(tag), block_requested(block, tag));
    usage_count_swept(-(int64_t)block.size);
    for (uintptr_t page = align_down(block.start, OS_PAGE_SIZE); page < block.start + block.size;
         page += OS_PAGE_SIZE) {
        struct chunk *chunk = chunk_record(chunk_of(page));
        if (page_set_has(&chunk->spent, page_in_chunk(page)))
            page_set_add(&chunk->used, page_in_chunk(page));
        page_set_remove(&chunk->away, page_in_chunk(page));
    }
}
