#include "heap/invariants.h"

#include "base/assert.h"
#include "heap/block.h"

static void check_page(uintptr_t page)
{
    page_entry entry = heap_page_get(page);
    if (entry & PAGE_LARGE) {
        ASSERT((entry & ~PAGE_LARGE) <= (page - heap_space.start) / OS_PAGE_SIZE);
    } else if (page_is_small(entry)) {
        uint32_t size = entry >> PAGE_SIZE_SHIFT, phase = entry & PAGE_PHASE_MASK;
        ASSERT(size <= LARGEST_SLOT && size_classes[size / GRANULE].size == size);
        ASSERT(phase < size && phase % GRANULE == 0 && phase <= page - heap_space.start);
    }
}

/* A block's pages are laid out before its tag says that it is in use, and stay so until it is free.
 */
static void check_block(struct block block, void *unused)
{
    (void)unused;
    block_tag tag = block_read_tag(block);
    /* Part of a lost one may have been dropped. */
    if (!tag_is_intact(tag) || tag_says_freed(tag) || tag_has_state(tag, BLOCK_LOST))
        return;
    ASSERT(tag_stack(tag) < depot_id_limit());
    ASSERT(block_is_large(block) ? tag_slack(tag) == 0 : tag_slack(tag) <= block_usable(block));
    for (size_t at = 0; at < block.size; at += OS_PAGE_SIZE) {
        struct block found;
        ASSERT(block_find(block.start + at, &found) && found.start == block.start);
    }
}

void heap_check(void)
{
    ASSERT(heap_space.start % OS_HUGE_PAGE_SIZE == 0 && heap_space.size % OS_HUGE_PAGE_SIZE == 0);
    for (size_t at = 0; at < heap_space.size; at += OS_PAGE_SIZE)
        check_page(heap_space.start + at);
    heap_each_place(check_block, NULL);
}
