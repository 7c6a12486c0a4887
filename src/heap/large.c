#include "heap/large.h"

#include "heap/locked_pages.h"
#include "os/pagemap.h"
#include "os/syscall.h"

#include <sys/mman.h>

enum {
    /* From here on, calloc lets the kernel supply the zeros. */
    ZEROED_BY_KERNEL = 1 << 20,
    MAPPED_BY_GLIBC_FROM = 128 << 10,
    ASK_RESIDENCE_FROM = 256 << 10,
    ROOM_TO_GROW_FROM = 256 << 10,
    /* jemalloc gives the pages of such a block back as soon as it is freed. */
    RELEASE_WHILE_MOVING_FROM = 8 << 20,
    ASK_KERNEL_FROM = 1 << 30,
};

/* Reading first keeps pages that the program never touches from becoming resident. */
static void clear_if_used(uintptr_t start, uintptr_t end)
{
    static const char zeros[OS_PAGE_SIZE];
    if (memcmp((void *)start, zeros, end - start) != 0)
        memset((void *)start, 0, end - start);
}

/* Clears [start, end). Clean pages may hold jemalloc's own words, so only `exactly` reads them. */
static void clear_pages(uintptr_t start, uintptr_t end, bool exactly)
{
    while (start < end) {
        uintptr_t next = align_down(start, OS_PAGE_SIZE) + OS_PAGE_SIZE;
        if (exactly || heap_page_get(start) != PAGE_CLEAN)
            clear_if_used(start, next < end ? next : end);
        start = next;
    }
}

/* Programs reuse large buffers of which they touch little. The kernel knows which part that was. */
static void clear(uintptr_t start, uintptr_t end, bool exactly)
{
    if (exactly || end - start < ASK_RESIDENCE_FROM || heap_page_get(start) == PAGE_CLEAN ||
        chunks_are((struct range){ start, end }, CHUNK_ON_FILE)) {
        clear_pages(start, end, exactly);
        return;
    }
    struct pagemap resident;
    pagemap_open_resident(&resident);
    for (struct range rest = { start, end }; rest.start < rest.end;) {
        struct range used = pagemap_first_written(&resident, rest);
        clear_pages(used.start, used.end, false);
        rest.start = used.end;
    }
}

static void note_pages(uintptr_t start, size_t from, size_t to, bool used)
{
    from = align_up(from, OS_PAGE_SIZE);
    locked_pages_note(start + from, align_up(to, OS_PAGE_SIZE) - from, used);
}

static void claim_pages(uintptr_t start, size_t from, size_t to)
{
    for (size_t offset = align_up(from, OS_PAGE_SIZE); offset < to; offset += OS_PAGE_SIZE)
        heap_page_set(start + offset, PAGE_LARGE | (page_entry)(offset / OS_PAGE_SIZE));
    note_pages(start, from, to, true);
}

static void give_up_pages(uintptr_t start, size_t from, size_t to)
{
    for (size_t offset = align_up(from, OS_PAGE_SIZE); offset < to; offset += OS_PAGE_SIZE)
        heap_page_set(start + offset, PAGE_DIRTY);
    note_pages(start, from, to, false);
}

/* The heap is mapped without accounting, so by itself it would grant what glibc is refused. */
static bool kernel_would_grant(size_t size)
{
    if (size < ASK_KERNEL_FROM)
        return true;
    long probe =
        os_syscall(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (probe >= 0)
        os_unmap((void *)probe, size);
    return probe >= 0;
}

/* A block that has outgrown its place gets untouched room to do so again, since moving it costs a
 * fault for each page. */
static uintptr_t take_pages(const struct heap_request *request, size_t size, int flags)
{
    bool growing =
        request->overwritten >= ROOM_TO_GROW_FROM && request->overwritten < request->size;
    heap_space_may_be_sparse = true;
    void *pages = growing ? jemalloc_mallocx(2 * size, flags) : NULL;
    if (!pages)
        pages = jemalloc_mallocx(size > LARGE_SPACING ? size : LARGE_SPACING, flags);
    heap_space_may_be_sparse = false;
    return (uintptr_t)pages;
}

static uintptr_t take_slot(const struct heap_request *request, size_t size, unsigned lane)
{
    return (uintptr_t)lanes_take(request->cursors, lane,
                                 jemalloc_nallocx(size > LARGE_SPACING ? size : LARGE_SPACING, 0));
}

struct block large_allocate(const struct heap_request *request, int flags, unsigned lane,
                            uint64_t origin)
{
    size_t size = large_block_size(request->size);
    bool by_kernel = request->zeroed && size >= ZEROED_BY_KERNEL;
    if (!kernel_would_grant(size))
        return (struct block){ 0 };
    uintptr_t start = lane ? take_slot(request, size, lane) : 0;
    bool in_lane = start != 0;
    if (!in_lane)
        start = take_pages(request, size, flags | (by_kernel ? MALLOCX_ZERO : 0));
    if (!start)
        return (struct block){ 0 };
    struct large_record *record = heap_large_record(start);
    struct block block = { start, size, &record->tag };
    block_write_tag(block, tag_seal(tag_state_bits(BLOCK_FREED)));
    atomic_store_explicit(&record->requested, request->size, memory_order_release);
    /* Until a page is claimed, a stop may take its zeroed tags for those of damaged small blocks,
     * which only keeps more. */
    if (in_lane)
        clear_pages(start + request->overwritten, start + size, false);
    else if (!by_kernel)
        clear(start + request->overwritten, start + size, request->zeroed);
    claim_pages(start, 0, size);
    block_write_tag(block, tag_seal(origin));
    return block;
}

bool large_resize(struct block *block, size_t requested, uint64_t origin)
{
    if (requested > OS_WINDOW_END - OS_HEAP_START)
        return false;
    struct large_record *record = heap_large_record(block->start);
    void *start = (void *)block->start;
    size_t size = large_block_size(requested);
    bool in_lane = lanes_hold(block->start);
    /* A slot cannot change its size, and is not worth keeping for much less. */
    size_t slot = in_lane ? range_size(lanes_slot_at(block->start)) : 0;
    if (in_lane && (size > slot || size < slot / 2))
        return false;
    if (size > block->size) {
        if (!in_lane && size > jemalloc_sallocx(start, 0) &&
            (!kernel_would_grant(size - block->size) || jemalloc_xallocx(start, size, 0, 0) < size))
            return false;
        clear(block->start + block_usable(*block), block->start + size, false);
        claim_pages(block->start, block->size, size);
    }
    /* What is cut off but stays usable would go on holding blocks. */
    if (requested < record->requested)
        clear_if_used(block->start + requested, block->start + size - TAG_SIZE);
    atomic_store_explicit(&record->requested, requested, memory_order_release);
    if (size < block->size) {
        give_up_pages(block->start, size, block->size);
        if (!in_lane)
            jemalloc_xallocx(start, size, 0, 0);
    }
    block->size = size;
    block_write_tag(*block, tag_seal(origin));
    return true;
}

void heap_move_contents(void *to, struct block from, size_t size)
{
    size_t moved = 0;
    /* In any other state the old contents may still be wanted, as in quarantine. */
    if (size >= RELEASE_WHILE_MOVING_FROM && tag_has_state(block_read_tag(from), BLOCK_LIVE)) {
        for (; size - moved >= OS_HUGE_PAGE_SIZE; moved += OS_HUGE_PAGE_SIZE) {
            memcpy((char *)to + moved, (const char *)from.start + moved, OS_HUGE_PAGE_SIZE);
            os_syscall(SYS_madvise, from.start + moved, OS_HUGE_PAGE_SIZE, MADV_DONTNEED);
        }
    }
    memcpy((char *)to + moved, (const char *)from.start + moved, size - moved);
}

void large_return(struct block block)
{
    /* glibc would unmap it, and with it whatever the program has done to its pages. */
    struct range range = { block.start, block.start + align_up(block.size, OS_PAGE_SIZE) };
    if (block.size >= MAPPED_BY_GLIBC_FROM && chunks_are(range, CHUNK_MANAGED))
        os_map_afresh(range.start, range_size(range), PROT_READ | PROT_WRITE);
    give_up_pages(block.start, 0, block.size);
    if (lanes_hold(block.start))
        lanes_return(block.start);
    else
        jemalloc_free((void *)block.start);
}
