/* glibc's allocator. */
#include "interpose.h"
#include "malloc/allocator.h"
#include "malloc/heap_figures.h"
#include "process/process.h"
#include "world/stop_signal.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>

EXPORT void *malloc(size_t size)
{
    return allocate(size, false, CALLER(RECORD_MALLOC));
}

EXPORT void free(void *pointer)
{
    release(pointer, CALL_FRAME());
}

/* An overflow becomes a size that fails like any other that is too large. */
static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

EXPORT void *calloc(size_t count, size_t size)
{
    stop_signal_follow_libc();
    return allocate(product(count, size), true, CALLER(RECORD_CALLOC));
}

EXPORT void *realloc(void *pointer, size_t size)
{
    return reallocate_usual(pointer, size, CALLER(RECORD_REALLOC));
}

/* glibc's calls whichever realloc the program has. */
EXPORT void *reallocarray(void *pointer, size_t count, size_t size)
{
    if (!process_owns_malloc())
        return ((__typeof__(&realloc))first_symbol("realloc"))(pointer, product(count, size));
    return reallocate_usual(pointer, product(count, size), CALLER(RECORD_REALLOCARRAY));
}

static bool is_power_of_two(size_t number)
{
    return __builtin_popcountl(number) == 1;
}

ALLOCATOR_INLINE void *allocate_at_least_aligned(size_t alignment, size_t size,
                                                 struct caller caller)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    while (alignment && !is_power_of_two(alignment))
        alignment += alignment & -alignment;
    return allocate_aligned(size, alignment, caller);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return allocate_at_least_aligned(alignment, size, CALLER(RECORD_MEMALIGN));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    /* glibc refuses these from 2.38, which also brought strlcpy. */
    bool refused = !is_power_of_two(alignment) && symbol_in(symbols_libc(), "strlcpy").module;
    return allocate_at_least_aligned(refused ? SIZE_MAX : alignment, size,
                                     CALLER(RECORD_ALIGNED_ALLOC));
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *block = allocate_aligned(size, alignment, CALLER(RECORD_POSIX_MEMALIGN));
    if (block)
        *result = block;
    return block ? 0 : ENOMEM;
}

EXPORT void *valloc(size_t size)
{
    return allocate_aligned(size, OS_PAGE_SIZE, CALLER(RECORD_VALLOC));
}

EXPORT void *pvalloc(size_t size)
{
    size_t pages = size / OS_PAGE_SIZE + (size % OS_PAGE_SIZE != 0);
    return allocate_aligned(product(pages, OS_PAGE_SIZE), OS_PAGE_SIZE, CALLER(RECORD_VALLOC));
}

EXPORT size_t malloc_usable_size(void *pointer)
{
    return usable_size(pointer);
}

EXPORT_ALIAS(__libc_malloc, malloc);
EXPORT_ALIAS(__libc_free, free);
EXPORT_ALIAS(cfree, free);
EXPORT_ALIAS(__libc_calloc, calloc);
EXPORT_ALIAS(__libc_realloc, realloc);
EXPORT_ALIAS(__libc_memalign, memalign);
EXPORT_ALIAS(__libc_valloc, valloc);
EXPORT_ALIAS(__libc_pvalloc, pvalloc);

EXPORT struct mallinfo2 mallinfo2(void)
{
    return heap_figures();
}

EXPORT struct mallinfo mallinfo(void)
{
    struct mallinfo2 figures = heap_figures();
    return (struct mallinfo){ .arena = (int)figures.arena,
                              .uordblks = (int)figures.uordblks,
                              .fordblks = (int)figures.fordblks,
                              .keepcost = (int)figures.keepcost };
}

EXPORT int malloc_info(int options, FILE *stream)
{
    if (options != 0)
        return EINVAL;
    heap_figures_as_xml(stream);
    return 0;
}

EXPORT void malloc_stats(void)
{
    heap_figures_as_text(stderr);
}

EXPORT int malloc_trim(size_t pad)
{
    (void)pad;
    return heap_trim();
}
