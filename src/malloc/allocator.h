/* The malloc family, with glibc's semantics: a stack, a block, and the thread's account. `frame` is
 * the interposer's, and must outlive each call. Context: a thread of the program. */
#ifndef BILGE_MALLOC_ALLOCATOR_H
#define BILGE_MALLOC_ALLOCATOR_H

#include "heap/heap.h"
#include "malloc/delay.h"
#include "malloc/labels.h"
#include "world/thread.h"

#define ALLOCATOR_INLINE static inline __attribute__((always_inline))

/* Stops the call before it from becoming a jump, which would end the interposer's frame. */
#define KEEP_FRAME() __asm__ volatile("")

struct caller {
    const struct call_frame *frame;
    enum record_allocator allocator;
};

#define CALLER(allocator) ((struct caller){ CALL_FRAME(), (allocator) })

/* Each sets errno to ENOMEM when it gives NULL. */
void *allocate_as_requested(const struct heap_request *request, struct caller caller);
void *allocate_slowly(size_t size, bool zeroed, struct caller caller);
void *reallocate(void *pointer, struct heap_request request, struct caller caller);

/* Resizes without moving, if it can. Returns the usable size afterwards. */
size_t resize_in_place(void *pointer, size_t size, bool zeroed, struct caller caller);

/* Reports a pointer that is not a block in use, and aborts. */
void release_slowly(void *pointer, const struct call_frame *frame);

/* For the program. Zero for anything that is not a block in use. */
size_t usable_size(const void *pointer);

ALLOCATOR_INLINE void *allocate(size_t size, bool zeroed, struct caller caller)
{
    struct thread *self = current_thread;
    void *slot;
    if (__builtin_expect(self && size < quick_size_limit && self->usage.allocated < USAGE_QUANTUM,
                         1)) {
        stack_id stack = backtrace_capture(&self->memo, caller.frame, caller.allocator);
        struct size_class class = size_class_for(size);
        unsigned lane = lane_of(stack);
        slot = __builtin_expect(lane, LANE_NONE) ? lanes_take(&self->cursors, lane, class.size)
                                                 : jemalloc_malloc(class.size);
        if (__builtin_expect(slot != NULL, 1)) {
            usage_count_allocation(&self->usage, class.size);
            heap_adopt_slot(slot, class, size, heap_origin(self->state_bits, stack));
            return slot;
        }
    }
    slot = allocate_slowly(size, zeroed, caller);
    KEEP_FRAME();
    return slot;
}

ALLOCATOR_INLINE void *allocate_aligned(size_t size, size_t alignment, struct caller caller)
{
    void *block =
        allocate_as_requested(&(struct heap_request){ size, .alignment = alignment }, caller);
    KEEP_FRAME();
    return block;
}

ALLOCATOR_INLINE void release(void *pointer, const struct call_frame *frame)
{
    struct thread *self = current_thread;
    struct block block;
    if (__builtin_expect(self && self->usage.freed < USAGE_QUANTUM &&
                             heap_find_plain_small(pointer, &block),
                         1)) {
        self->usage.freed += block.size;
        if (__builtin_expect(delay_is_off, 1)) {
            heap_free_plain_small(block);
        } else {
            heap_tag_plain_small_as_freed(block);
            delay_small(self, block);
        }
    } else if (pointer) {
        release_slowly(pointer, frame);
        KEEP_FRAME();
    }
}

/* The common reallocs, of nothing and between small sizes, without the general path. */
ALLOCATOR_INLINE void *reallocate_usual(void *pointer, size_t size, struct caller caller)
{
    struct block old = { 0 };
    if (pointer && !(size - 1 < LARGEST_SMALL_REQUEST && heap_find_plain_small(pointer, &old) &&
                     size_class_for(size).size != old.size)) {
        pointer = reallocate(pointer, (struct heap_request){ .size = size }, caller);
        KEEP_FRAME();
        return pointer;
    }
    void *moved = allocate(size, false, caller);
    if (pointer && moved) {
        memcpy(moved, pointer, size < block_usable(old) ? size : block_usable(old));
        release(pointer, caller.frame);
    }
    return moved;
}

#endif
