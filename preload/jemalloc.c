/* jemalloc's own interface, for programs that were built for it and mix it with malloc and free.
 * Of the flags only alignment and zeroing count. */
#include "interpose.h"
#include "malloc/allocator.h"
#include "malloc/heap_figures.h"
#include "malloc/native.h"
#include "mark/doubts.h"
#include "process/process.h"

static struct heap_request request_for(size_t size, int flags)
{
    enum { LG_ALIGN_MASK = 0x3f };
    return (struct heap_request){ size,
                                  flags & LG_ALIGN_MASK ? (size_t)1 << (flags & LG_ALIGN_MASK) : 0,
                                  .zeroed = flags & MALLOCX_ZERO };
}

EXPORT void *mallocx(size_t size, int flags)
{
    struct heap_request request = request_for(size, flags);
    if (request.alignment <= GRANULE)
        return allocate(size, request.zeroed, CALLER(RECORD_MALLOCX));
    return allocate_as_requested(&request, CALLER(RECORD_MALLOCX));
}

EXPORT void *rallocx(void *pointer, size_t size, int flags)
{
    pointer = reallocate(pointer, request_for(size, flags), CALLER(RECORD_MALLOCX));
    KEEP_FRAME();
    return pointer;
}

EXPORT size_t xallocx(void *pointer, size_t size, size_t extra, int flags)
{
    size_t usable = usable_size(pointer);
    if (usable < size || usable - size > extra)
        usable = resize_in_place(pointer, size, flags & MALLOCX_ZERO, CALLER(RECORD_MALLOCX));
    KEEP_FRAME();
    return usable;
}

EXPORT size_t sallocx(const void *pointer, int flags)
{
    (void)flags;
    return usable_size(pointer);
}

EXPORT size_t nallocx(size_t size, int flags)
{
    struct heap_request request = request_for(size, flags);
    process_prepare();
    if (native_allocator.serves_all)
        return size;
    doubts_note_any_slack_use();
    size_t occupied = heap_size_for(&request);
    return occupied ? occupied - TAG_SIZE : 0;
}

/* A library may find these beside a malloc that is the program's own. */
EXPORT void dallocx(void *pointer, int flags)
{
    (void)flags;
    if (heap_holds((uintptr_t)pointer) || process_owns_malloc())
        release(pointer, CALL_FRAME());
    else
        ((void (*)(void *))first_symbol("free"))(pointer);
}

EXPORT_ALIAS(sdallocx, dallocx);
EXPORT_ALIAS(free_sized, dallocx);
EXPORT_ALIAS(free_aligned_sized, dallocx);

EXPORT int mallctlnametomib(const char *name, size_t *mib, size_t *length)
{
    process_prepare();
    return jemalloc_mallctlnametomib(name, mib, length);
}

EXPORT int mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size, void *value,
                        size_t size)
{
    return heap_control(mib, length, old, old_size, value, size);
}

EXPORT int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size)
{
    size_t mib[16], length = sizeof mib / sizeof *mib;
    process_prepare();
    int error = jemalloc_mallctlnametomib(name, mib, &length);
    return error ? error : heap_control(mib, length, old, old_size, value, size);
}

EXPORT void malloc_stats_print(void (*write)(void *, const char *), void *argument,
                               const char *options)
{
    process_prepare();
    jemalloc_malloc_stats_print(write, argument, options);
}
