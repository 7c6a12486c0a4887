#include "malloc/allocator.h"

#include "collect/background.h"
#include "collect/collection.h"
#include "collect/journal.h"
#include "collect/settings.h"
#include "collect/spilling.h"
#include "malloc/native.h"
#include "mark/doubts.h"
#include "os/wipe.h"
#include "process/ending.h"
#include "process/process.h"
#include "reclaim/attachments.h"
#include "reclaim/quarantine.h"
#include "reclaim/sites.h"
#include "spill/losses.h"

#include <errno.h>

enum { GREAT_BLOCK = 8 << 20 };

/* The caller's record, or one that is lent for this call. */
struct visit {
    struct thread *self; /* NULL if there is no memory for one */
    bool borrowed;
};

static struct visit begin_visit(void)
{
    process_prepare();
    struct thread *self = thread_self();
    return (struct visit){ self ? self : thread_borrow(), !self };
}

static void end_visit(struct visit visit)
{
    if (visit.self && visit.borrowed)
        thread_give_back(visit.self);
    /* Blocks are copied through them, and a signal would make roots of them. */
    os_wipe_vector_registers();
}

static uint64_t origin_of(struct thread *self, struct caller caller)
{
    return heap_origin(self->state_bits,
                       backtrace_capture(&self->memo, caller.frame, caller.allocator));
}

/* Before a block is made, so that waiting holds nothing up but this thread. */
static void keep_pace(struct thread *self)
{
    if (self->usage.allocated < USAGE_QUANTUM)
        return;
    usage_settle(&self->usage);
    background_keep_pace();
}

/* One collection to find the losses and one to confirm them; a site may need one more. */
static struct block collect_and_retry(const struct heap_request *request, uint64_t origin)
{
    struct block block = { 0 };
    if (!collections_free_memory() || !activity_allows_caller() || heap_size_for(request) == 0)
        return block;
    for (int round = 0; round < SITE_COLLECTIONS && !block.start; round++) {
        struct collection_outcome outcome =
            collect((struct collection_request){ .trigger = RECORD_BY_PRESSURE });
        /* Even after a fruitless one: the background thread may have swept just before it. */
        block = heap_allocate(request, origin);
        if (outcome.reclaimed.blocks == 0 && outcome.newly_lost_bytes == 0 &&
            outcome.released_bytes == 0)
            break;
    }
    if (!block.start)
        spilling_note_failed_allocation();
    return block;
}

static void *allocate_for(struct thread *self, const struct heap_request *wanted, uint64_t origin,
                          struct labelling labelling)
{
    struct heap_request own = *wanted, *request = &own;
    own.cursors = &self->cursors;
    int saved_errno = errno;
    struct block block = labelling.wanted_at ? labels_allocate_wanted(request, origin)
                                             : heap_allocate(request, origin);
    if (!block.start && heap_size_for(request) && delay_flush(self))
        block = heap_allocate(request, origin);
    if (!block.start)
        block = collect_and_retry(request, origin);
    if (block.start && labelling.label)
        labels_attach(block, labelling);
    errno = block.start ? saved_errno : ENOMEM;
    if (block.start)
        usage_count_allocation(&self->usage, block.size);
    /* It may be the program's last allocation before it goes idle. */
    if (block.size >= GREAT_BLOCK) {
        usage_settle(&self->usage);
        background_keep_watch();
    }
    return (void *)block.start;
}

void *allocate_as_requested(const struct heap_request *request, struct caller caller)
{
    process_prepare();
    if (native_allocator.serves_all)
        return native_allocate(request);
    struct visit visit = begin_visit();
    if (!visit.self) {
        errno = ENOMEM;
        return NULL;
    }
    keep_pace(visit.self);
    uint64_t origin = origin_of(visit.self, caller);
    void *block = allocate_for(visit.self, request, origin, labels_next(origin, caller.frame));
    end_visit(visit);
    return block;
}

void *allocate_slowly(size_t size, bool zeroed, struct caller caller)
{
    return allocate_as_requested(&(struct heap_request){ size, .zeroed = zeroed }, caller);
}

static bool find_place_at(const void *pointer, struct block *block)
{
    uintptr_t address = (uintptr_t)pointer;
    return heap_holds(address) && block_find(address, block) && block->start == address;
}

static bool is_native(const void *pointer)
{
    if (heap_holds((uintptr_t)pointer))
        return false;
    process_prepare();
    return native_allocator.free;
}

size_t usable_size(const void *pointer)
{
    if (is_native(pointer))
        return native_allocator.usable_size(pointer);
    struct block block;
    if (!find_place_at(pointer, &block) || tag_is_freed(block_read_tag(block)))
        return 0;
    doubts_note_slack_use(block_read_tag(block));
    return block_usable(block);
}

/* What is known of an address that should have been the start of a block in use. */
static block_tag tag_near(uintptr_t address, bool *at_start)
{
    struct block block;
    *at_start = false;
    if (!heap_holds(address))
        return 0;
    if (block_find(address, &block)) {
        *at_start = block.start == address;
        return block_read_tag(block);
    }
    /* A large block's record outlasts its pages. */
    *at_start = address % OS_PAGE_SIZE == 0;
    return *at_start ? heap_large_record(address)->tag : 0;
}

static _Noreturn void refuse(const void *pointer, const struct call_frame *frame)
{
    struct visit visit = begin_visit();
    bool at_start;
    block_tag tag = tag_near((uintptr_t)pointer, &at_start);
    bool known = tag_is_intact(tag) && tag_stack(tag) != STACK_UNKNOWN;
    stack_id stack =
        visit.self ? backtrace_capture(&visit.self->memo, frame, RECORD_FREE) : STACK_UNKNOWN;
    journal_note(known && at_start && tag_is_freed(tag) ? RECORD_DOUBLE_FREE : RECORD_INVALID_FREE,
                 NULL, stack, known ? tag_stack(tag) : JOURNAL_NO_STACK);
    end_visit(visit);
    ending_abort();
}

static struct block find_or_refuse(const void *pointer, const struct call_frame *frame)
{
    struct block block;
    if (!find_place_at(pointer, &block) || tag_is_freed(block_read_tag(block))) {
        ending_if_dropped((struct range){ (uintptr_t)pointer, (uintptr_t)pointer + 1 }, NULL);
        refuse(pointer, frame);
    }
    if (tag_has_state(block_read_tag(block), BLOCK_LOST)) {
        ending_if_dropped((struct range){ block.start, block.start + block.size }, NULL);
        losses_take_back(block);
    }
    return block;
}

/* A thread that only frees gets no record, since it may be past its destructors. */
static void count_freed(size_t size)
{
    struct usage_account alone = { 0 };
    struct usage_account *account = current_thread ? &current_thread->usage : &alone;
    account->freed += size;
    if (account->freed >= USAGE_QUANTUM || account == &alone)
        usage_settle(account);
}

static inline void bury(struct block block, block_tag tag, const struct call_frame *frame)
{
    struct thread *self = current_thread;
    quarantine_note_free(block,
                         self ? backtrace_capture(&self->memo, frame, RECORD_FREE) : STACK_UNKNOWN);
    block_write_tag(block, tag_with_state(tag, BLOCK_ZOMBIE));
}

static inline bool is_quarantining(void)
{
    return collector_settings.quarantine && !activity_has_stood_down();
}

/* Then every block comes the slow way, so the usual one is told apart early. */
static inline bool is_usual_in_quarantine(const void *pointer, struct block *block)
{
    return is_quarantining() && heap_find_small(pointer, BLOCK_WATCHED, block) &&
           tag_is_intact(block_read_tag(*block)) &&
           (attachments.last == ATTACHMENT_NONE || !attachment_find(block->start));
}

void release_slowly(void *pointer, const struct call_frame *frame)
{
    if (is_native(pointer)) {
        native_allocator.free(pointer);
        return;
    }
    struct block block;
    if (is_usual_in_quarantine(pointer, &block)) {
        bury(block, block_read_tag(block), frame);
        return;
    }
    block = find_or_refuse(pointer, frame);
    block_tag tag = block_read_tag(block);
    if (attachments.last != ATTACHMENT_NONE)
        attachments_forget(block.start);
    tag = tag_is_intact(tag) ? tag : 0;
    if (is_quarantining()) {
        bury(block, tag, frame);
        return;
    }
    if (tag_is_freed(atomic_exchange(block.tag, tag_with_state(tag, BLOCK_FREED))))
        refuse(pointer, frame);
    delay_or_return(current_thread, block);
    count_freed(block.size);
}

/* A block that is ignored or has attachments stays so at its new size. */
static uint64_t origin_of_successor(struct thread *self, struct block old, struct caller caller)
{
    uint64_t origin = origin_of(self, caller);
    block_tag tag = block_read_tag(old);
    if (tag_is_intact(tag) && tag_has_state(tag, BLOCK_IGNORED))
        return tag_unseal(tag_with_state(origin, BLOCK_IGNORED));
    if (tag_has_state(origin, BLOCK_LIVE) && attachment_find(old.start))
        return tag_unseal(tag_with_state(origin, BLOCK_WATCHED));
    return origin;
}

static bool try_resize(struct thread *self, struct block *block, size_t size, uint64_t origin)
{
    size_t before = block->size;
    if (!heap_resize(block, size, origin))
        return false;
    attachments_follow(block->start, block->start, size);
    usage_count_allocation(&self->usage, block->size > before ? block->size - before : 0);
    count_freed(block->size < before ? before - block->size : 0);
    return true;
}

size_t resize_in_place(void *pointer, size_t size, bool zeroed, struct caller caller)
{
    if (is_native(pointer))
        return usable_size(pointer);
    struct block block = find_or_refuse(pointer, caller.frame);
    size_t before = block_usable(block);
    struct visit visit = begin_visit();
    if (visit.self &&
        try_resize(visit.self, &block, size, origin_of_successor(visit.self, block, caller)) &&
        zeroed && block_usable(block) > before)
        memset((char *)pointer + before, 0, block_usable(block) - before);
    end_visit(visit);
    return usable_size(pointer);
}

static void *resize_or_move(struct thread *self, struct block old, struct heap_request *request,
                            struct caller caller)
{
    void *pointer = (void *)old.start;
    keep_pace(self);
    uint64_t origin = origin_of_successor(self, old, caller);
    struct labelling labelling = labels_next(origin, caller.frame);
    if (!request->zeroed && !request->alignment && !labelling.wanted_at &&
        try_resize(self, &old, request->size, origin)) {
        labels_attach(old, labelling);
        return pointer;
    }
    request->overwritten = request->size < block_usable(old) ? request->size : block_usable(old);
    void *moved = allocate_for(self, request, origin, labelling);
    if (moved) {
        /* A zombie keeps its contents. */
        if (is_quarantining())
            memcpy(moved, pointer, request->overwritten);
        else
            heap_move_contents(moved, old, request->overwritten);
        attachments_follow(old.start, (uintptr_t)moved, request->size);
        release_slowly(pointer, caller.frame);
    }
    return moved;
}

void *reallocate(void *pointer, struct heap_request request, struct caller caller)
{
    if (is_native(pointer))
        return native_reallocate(pointer, request);
    if (request.size == 0) {
        release(pointer, caller.frame);
        return NULL;
    }
    struct block old;
    if (is_usual_in_quarantine(pointer, &old) && !request.zeroed && !request.alignment &&
        request.size <= LARGEST_SMALL_REQUEST && size_class_for(request.size).size != old.size) {
        void *moved = allocate(request.size, false, caller);
        if (moved) {
            memcpy(moved, pointer,
                   request.size < block_usable(old) ? request.size : block_usable(old));
            bury(old, block_read_tag(old), caller.frame);
        }
        return moved;
    }
    old = find_or_refuse(pointer, caller.frame);
    struct visit visit = begin_visit();
    if (!visit.self) {
        errno = ENOMEM;
        return NULL;
    }
    void *block = resize_or_move(visit.self, old, &request, caller);
    end_visit(visit);
    return block;
}
