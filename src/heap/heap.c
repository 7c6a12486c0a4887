#include "heap/heap.h"

#include "heap/large.h"
#include "heap/locked_pages.h"

enum { PAGE_LOCKS = 64 };

/* Each guards the change of a page to another layout. No other lock is taken under one. */
static struct {
    _Alignas(64) struct lock lock;
} page_locks[PAGE_LOCKS];

static bool jemalloc_locked;

void heap_start(void)
{
    jemalloc_offsets_large_blocks = false;
    size_classes_start();
    /* jemalloc starts on first use, which takes more stack than a coroutine may have. */
    jemalloc_nallocx(1, 0);
}

/* Whatever the page held before, its new places for tags must hold true ones. */
static void lay_out_page(uintptr_t page, page_entry entry)
{
    if (heap_page_get(page) == entry)
        return;
    struct lock *lock = &page_locks[page / OS_PAGE_SIZE % PAGE_LOCKS].lock;
    lock_acquire(lock);
    if (heap_page_get(page) != entry) {
        heap_page_set(page, PAGE_DIRTY);
        locked_pages_note(page, OS_PAGE_SIZE, true);
        size_t size = entry >> PAGE_SIZE_SHIFT;
        for (uintptr_t start = page - (entry & PAGE_PHASE_MASK);
             start + size <= page + OS_PAGE_SIZE; start += size)
            block_write_tag(small_block(start, size), tag_seal(tag_state_bits(BLOCK_FREED)));
        heap_page_set(page, entry);
    }
    lock_release(lock);
}

void heap_lay_out_pages(struct block block)
{
    uintptr_t page = align_down(block.start, OS_PAGE_SIZE);
    uint32_t size = (uint32_t)block.size, past = (uint32_t)(block.start - page) % size;
    lay_out_page(page, size << PAGE_SIZE_SHIFT | (past ? size - past : 0));
    while ((page += OS_PAGE_SIZE) < block.start + size)
        lay_out_page(page, page_entry_within(block, page));
}

static int alignment_flags(const struct heap_request *request)
{
    return request->alignment > GRANULE ? MALLOCX_LG_ALIGN(__builtin_ctzl(request->alignment)) : 0;
}

/* What jemalloc would hand out. */
static size_t slot_size_for(const struct heap_request *request)
{
    if (request->size > OS_WINDOW_END - OS_HEAP_START)
        return 0;
    size_t size = request->size + TAG_SIZE;
    return jemalloc_nallocx(size > SMALLEST_SLOT ? size : SMALLEST_SLOT, alignment_flags(request));
}

size_t heap_size_for(const struct heap_request *request)
{
    size_t size = slot_size_for(request);
    return size > LARGEST_SLOT ? large_block_size(request->size) : size;
}

struct block heap_allocate(const struct heap_request *request, uint64_t origin)
{
    size_t size = slot_size_for(request);
    unsigned lane = size && request->cursors && request->alignment <= OS_PAGE_SIZE
                        ? lane_of(tag_stack(origin))
                        : LANE_NONE;
    if (size > LARGEST_SLOT)
        return large_allocate(request, alignment_flags(request), lane, origin);
    void *slot = lane ? lanes_take(request->cursors, lane, size) : NULL;
    if (!slot && size)
        slot = jemalloc_mallocx(size, alignment_flags(request));
    if (!slot)
        return (struct block){ 0 };
    heap_adopt_slot(slot, size_classes[size / GRANULE], request->size, origin);
    return small_block((uintptr_t)slot, size);
}

bool heap_resize(struct block *block, size_t requested, uint64_t origin)
{
    if (block_is_large(*block))
        return requested > LARGEST_SMALL_REQUEST && large_resize(block, requested, origin);
    if (requested > LARGEST_SMALL_REQUEST || size_class_for(requested).size != block->size)
        return false;
    size_t slack = block_usable(*block) - requested;
    if (slack > tag_slack(block_read_tag(*block)))
        memset((char *)block->start + requested, 0, slack);
    heap_tag_small(*block, requested, origin);
    return true;
}

void heap_return(struct block block)
{
    ASSERT(tag_has_state(block_read_tag(block), BLOCK_FREED));
    if (block_is_large(block))
        large_return(block);
    else
        heap_return_small(block);
}

void heap_flush(bool purge)
{
    _Static_assert(MALLCTL_ARENAS_ALL == 4096, "the name below says all arenas");
    jemalloc_mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    if (purge) {
        jemalloc_mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
        lanes_trim();
    }
}

void heap_before_fork(void)
{
    jemalloc_locked = jemalloc_fork_handlers.before;
    if (jemalloc_locked)
        jemalloc_fork_handlers.before();
    lock_acquire(&heap_growth_lock);
}

void heap_after_fork_in_parent(void)
{
    lock_release(&heap_growth_lock);
    if (jemalloc_locked)
        jemalloc_fork_handlers.in_parent();
}

void heap_after_fork_in_child(bool locked)
{
    /* A page that was being laid out is marked dirty, and will be laid out again. */
    memset(page_locks, 0, sizeof page_locks);
    lock_release(&heap_growth_lock);
    if (locked && jemalloc_locked)
        jemalloc_fork_handlers.in_child();
}
