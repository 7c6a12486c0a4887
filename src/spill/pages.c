#include "spill/pages.h"

#include "os/pagemap.h"
#include "spill/ledger.h"

bool page_is_zero(const char *page)
{
    static const char zeros[OS_PAGE_SIZE];
    return memcmp(page, zeros, sizeof zeros) == 0;
}

static bool tag_is_written_off(block_tag tag)
{
    return tag_has_state(tag, BLOCK_LOST) && tag_is_intact(tag);
}

static bool tag_is_readable(struct block block)
{
    return block_is_large(block) || !chunk_is(chunk_of((uintptr_t)block.tag), CHUNK_MANAGED);
}

static bool is_written_off(struct block block)
{
    return (!block_is_large(block) && heap_page_is_away((uintptr_t)block.tag)) ||
           (tag_is_readable(block) && tag_is_written_off(block_read_tag(block)));
}

/* jemalloc may give out a free slot at any time, so only lost blocks count. */
static bool is_covered_by_losses(uintptr_t page)
{
    struct block block;
    for (uintptr_t at = page; at < page + OS_PAGE_SIZE; at = block.start + block.size) {
        if (!block_find(at, &block) || !is_written_off(block))
            return false;
        if (block_is_large(block))
            break;
    }
    return true;
}

static bool touches(const struct page_set *pages, struct range part)
{
    for (size_t page = page_in_chunk(part.start); page <= page_in_chunk(part.end - 1); page++)
        if (page_set_has(pages, page))
            return true;
    return false;
}

/* A slot that has no block and is not held is on its way to a thread, or to its span. */
static bool slot_is_unused(const struct held_slots *hold, struct range slot, struct range part)
{
    const struct chunk *chunk = chunk_record(hold->chunk);
    struct block block;
    if (lanes_is_held(hold, slot.start) || chunk_is(chunk_of(slot.start), CHUNK_DROPPED))
        return true;
    if (block_find(slot.start, &block) && block.start == slot.start) {
        if (is_written_off(block))
            return true;
        if (!tag_is_freed(block_read_tag(block)))
            return false;
    }
    return touches(&chunk->spent, part) && !touches(&chunk->used, part);
}

static void find_in_lanes(const struct held_slots *hold, struct page_set *lost)
{
    struct range whole = chunk_range(hold->chunk);
    memset(lost, 0xff, sizeof *lost);
    for (uintptr_t at = whole.start; at < whole.end;) {
        if (heap_page_is_away(at)) {
            at = align_down(at, OS_PAGE_SIZE) + OS_PAGE_SIZE;
            continue;
        }
        struct range slot = lanes_slot_at(at);
        struct range part = { slot.start > whole.start ? slot.start : whole.start,
                              slot.end < whole.end ? slot.end : whole.end };
        if (range_size(slot) > 0 && !slot_is_unused(hold, slot, part))
            for (size_t page = page_in_chunk(part.start); page <= page_in_chunk(part.end - 1);
                 page++)
                page_set_remove(lost, page);
        at = part.end;
    }
}

void pages_find_lost(size_t index, struct held_slots *hold, struct page_set *lost)
{
    *lost = (struct page_set){ 0 };
    *hold = (struct held_slots){ .chunk = index };
    chunks_begin_touching();
    if (chunk_is(index, CHUNK_MANAGED)) {
        /* It has none that may leave. */
    } else if (!chunk_is(index, CHUNK_IN_LANES)) {
        for (size_t page = 0; page < CHUNK_PAGES && chunk_is(index, CHUNK_HAS_LOSSES); page++) {
            uintptr_t start = chunk_range(index).start + page * OS_PAGE_SIZE;
            if (heap_page_is_away(start) || is_covered_by_losses(start))
                page_set_add(lost, page);
        }
    } else if (lanes_chunk_is_whole(index)) {
        lanes_take_free_slots(hold, index);
        find_in_lanes(hold, lost);
    }
    chunks_end_touching();
    page_set_subtract(lost, &chunk_record(index)->used);
}

void pages_find_laid_out(size_t index, struct page_set *laid_out)
{
    *laid_out = (struct page_set){ 0 };
    for (size_t page = 0; page < CHUNK_PAGES; page++)
        if (heap_page_get(chunk_range(index).start + page * OS_PAGE_SIZE) > PAGE_DIRTY)
            page_set_add(laid_out, page);
}

struct credit {
    struct record_amount own;
    size_t bytes;
    bool to_ledger;
};

static void add_credit(struct credit *credit, block_tag tag, size_t blocks, size_t bytes)
{
    struct account *account = tag_is_written_off(tag) ? ledger_find(tag_stack(tag)) : NULL;
    if (!account)
        return;
    credit->bytes += bytes;
    if (tag_is_inherited(tag, depot_first_own_id()))
        return;
    credit->own.blocks += blocks;
    credit->own.bytes += bytes;
    if (credit->to_ledger) {
        account->reclaimed.blocks += blocks;
        account->reclaimed.bytes += bytes;
    }
}

/* A small block counts on the page of its tag, and a large one page by page. */
static void credit_page(struct credit *credit, uintptr_t page, const char *copy)
{
    page_entry entry = heap_page_get(page);
    struct block block;
    if (page_is_small(entry)) {
        size_t size = entry >> PAGE_SIZE_SHIFT;
        for (size_t end = size - (entry & PAGE_PHASE_MASK); end <= OS_PAGE_SIZE; end += size) {
            block_tag tag = *(const block_tag *)(copy + end - TAG_SIZE);
            add_credit(credit, tag, 1, size - TAG_SIZE - tag_slack(tag));
        }
    } else if (block_find(page, &block)) {
        block_tag tag = block_read_tag(block);
        size_t before = page - block.start, size = block_requested(block, tag);
        size_t rest = size > before ? size - before : 0;
        add_credit(credit, tag, before == 0, rest < OS_PAGE_SIZE ? rest : OS_PAGE_SIZE);
    }
}

struct record_amount pages_credit(size_t index, const struct page_set *lost, const char *image,
                                  bool to_ledger)
{
    struct chunk *chunk = chunk_record(index);
    struct credit credit = { .to_ledger = to_ledger };
    size_t written = 0;
    for (size_t page = 0; page < CHUNK_PAGES; page++) {
        if (!page_set_has(lost, page) || page_set_has(&chunk->spent, page))
            continue;
        credit_page(&credit, chunk_range(index).start + page * OS_PAGE_SIZE,
                    image + page * OS_PAGE_SIZE);
        written += page_is_zero(image + page * OS_PAGE_SIZE) ? 0 : OS_PAGE_SIZE;
    }
    page_set_unite(&chunk->spent, lost);
    chunk->native_bytes += (uint32_t)(credit.bytes < written ? credit.bytes : written);
    return credit.own;
}

/* Reading a tag may bring in another page, which the program has then not touched. */
static void note_used(uintptr_t address)
{
    struct chunk *chunk = chunk_record(chunk_of(address));
    if (!heap_page_is_away(address))
        return;
    page_set_add(&chunk->used, page_in_chunk(address));
    page_set_remove(&chunk->away, page_in_chunk(address));
}

static void blame_sites_on(uintptr_t page, bool even_if_several)
{
    stack_id stacks[OS_PAGE_SIZE / SMALLEST_SLOT + 1];
    size_t count = 0;
    struct block block;
    for (uintptr_t at = page; at < page + OS_PAGE_SIZE && block_find(at, &block);
         at = block.start + block.size) {
        block_tag tag = tag_is_readable(block) ? block_read_tag(block) : 0;
        if (!block_is_large(block))
            note_used((uintptr_t)block.tag);
        if (tag_is_written_off(tag) && (count == 0 || stacks[count - 1] != tag_stack(tag)))
            stacks[count++] = tag_stack(tag);
    }
    for (size_t i = 1; i < count && !even_if_several; i++)
        if (ledger_find(stacks[i])->site != ledger_find(stacks[0])->site)
            return;
    for (size_t i = 0; i < count; i++)
        ledger_note_use(stacks[i]);
}

void pages_notice_use(size_t index, struct notice_terms terms)
{
    const struct chunk *chunk = chunk_record(index);
    bool present[CHUNK_PAGES];
    uintptr_t start = chunk_range(index).start;
    if (!chunk_is(index, CHUNK_ON_FILE) || page_set_count(&chunk->away) == 0 ||
        !pagemap_find_present(terms.pagemap, start, CHUNK_PAGES, present))
        return;
    chunks_begin_touching();
    for (size_t page = 0; page < CHUNK_PAGES; page++) {
        if (!present[page] || !page_set_has(&chunk->away, page))
            continue;
        note_used(start + page * OS_PAGE_SIZE);
        if (terms.blame)
            blame_sites_on(start + page * OS_PAGE_SIZE, terms.blame_all);
    }
    chunks_end_touching();
}
