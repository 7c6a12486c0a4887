#include "heap/space.h"

#include "base/map.h"
#include "heap/chunks.h"
#include "heap/locked_pages.h"
#include "os/syscall.h"

#include <sys/mman.h>

enum {
    /* Under a limit on address space, what is left for a check after malloc has failed. */
    LEAST_HEADROOM = 4 << 20,
    HEADROOM_DIVISOR = 16,
    HEADROOM_FROM = 8 << 20,
    /* jemalloc asks for less while an arena is small, and would then only pay for huge pages. */
    HUGE_PAGES_FROM = 7 << 20,
};

struct heap_space heap_space;
_Thread_local bool heap_space_may_be_sparse;

struct lock heap_growth_lock;
static size_t page_table_mapped, large_table_mapped;

/* As random as the loader's addresses. The low half starts above 2^31, because a number or text
 * stored over half of an old pointer must not make a new one. */
static uintptr_t choose_start(void)
{
    uint64_t random = hash_add((uintptr_t)&heap_space, (uintptr_t)__builtin_frame_address(0));
    return OS_HEAP_START + (random % 32 << 32) + ((uintptr_t)1 << 31) +
           (random >> 8) % 512 * OS_HUGE_PAGE_SIZE;
}

static bool extend_table(uintptr_t table, size_t *mapped, size_t size)
{
    size = align_up(size, 16 * OS_PAGE_SIZE);
    if (size > *mapped && os_map_at(table + *mapped, size - *mapped) == 0)
        *mapped = size;
    return *mapped >= size;
}

static void *extend(size_t more)
{
    if (!heap_space.start)
        heap_space.start = choose_start();
    size_t size = heap_space.size + more;
    uintptr_t end = heap_space.start + heap_space.size;
    size_t headroom = heap_space.size < HEADROOM_FROM
                          ? 0
                          : align_up(LEAST_HEADROOM + size / HEADROOM_DIVISOR, OS_PAGE_SIZE);
    if (more + headroom > OS_WINDOW_END - end || os_map_at(end, more + headroom) != 0)
        return NULL;
    if (headroom)
        os_unmap((void *)(end + more), headroom);
    if (!extend_table(HEAP_PAGE_TABLE, &page_table_mapped,
                      (size / OS_PAGE_SIZE + 8) * sizeof(page_entry)) ||
        !extend_table(HEAP_LARGE_TABLE, &large_table_mapped,
                      size / LARGE_SPACING * sizeof(struct large_record))) {
        os_unmap((void *)end, more);
        return NULL;
    }
    heap_space.size = size;
    return (void *)end;
}

void *heap_space_extend(size_t size)
{
    if (size > OS_WINDOW_END - OS_HEAP_START)
        return NULL;
    lock_acquire(&heap_growth_lock);
    void *memory = extend(align_up(size, OS_HUGE_PAGE_SIZE));
    lock_release(&heap_growth_lock);
    if (memory && size >= HUGE_PAGES_FROM && !heap_space_may_be_sparse)
        os_prefer_huge_pages((uintptr_t)memory, align_up(size, OS_HUGE_PAGE_SIZE));
    return memory;
}

uintptr_t heap_space_extend_aligned(size_t size, size_t alignment)
{
    lock_acquire(&heap_growth_lock);
    size_t gap = align_up(heap_space.size, alignment) - heap_space.size;
    char *memory = extend(gap + size);
    lock_release(&heap_growth_lock);
    return memory ? (uintptr_t)memory + gap : 0;
}

/* The flag goes first. If a stop lands in between and spills the chunk again, it is only set for
 * plain memory, which is harmless. */
static void let_go_of_files(struct range range)
{
    for (size_t index = chunk_of(range.start + CHUNK_SIZE - 1); index < chunk_of(range.end);
         index++) {
        if (!chunk_is(index, CHUNK_ON_FILE))
            continue;
        struct chunk *chunk = chunk_record(index);
        chunk_flags[index] &= ~CHUNK_ON_FILE;
        chunk->away = (struct page_set){ 0 };
        chunk->native_bytes = 0;
        if (os_map_afresh(chunk_range(index).start, CHUNK_SIZE, PROT_READ | PROT_WRITE) != 0)
            chunk_flags[index] |= CHUNK_ON_FILE;
    }
}

bool heap_space_purge(void *start, size_t size)
{
    /* The entries go first: a zeroed tag under a small entry would read as a damaged block. */
    uintptr_t end = (uintptr_t)start + size;
    for (uintptr_t page = (uintptr_t)start; page < end; page += OS_PAGE_SIZE)
        if (heap_page_get(page) != PAGE_CLEAN)
            heap_page_set(page, PAGE_DIRTY);
    locked_pages_note((uintptr_t)start, size, false);
    struct range range = { (uintptr_t)start, end };
    let_go_of_files(range);
    /* Asked afterwards, since a stop may put the chunk on file at any moment. Its pages then show
     * the file's bytes again, so none is clean; nor is it if they have been restored since. */
    uint32_t restorations = chunk_restorations;
    if (os_syscall(SYS_madvise, start, size, MADV_DONTNEED) != 0 ||
        chunks_are(range, CHUNK_ON_FILE) || chunk_restorations != restorations) {
        for (uintptr_t page = range.start; page < end; page += OS_PAGE_SIZE)
            heap_page_set(page, PAGE_DIRTY);
        return false;
    }
    for (uintptr_t page = (uintptr_t)start; page < end; page += OS_PAGE_SIZE)
        if (heap_page_get(page) != PAGE_CLEAN)
            heap_page_set(page, PAGE_CLEAN);
    return true;
}
