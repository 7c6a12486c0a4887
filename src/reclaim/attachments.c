#include "reclaim/attachments.h"

#include "base/after_fork.h"
#include "base/lock.h"
#include "heap/side_table.h"
#include "os/futex.h"
#include "os/task.h"

struct attachment_table attachments;

static struct side_table ids;
static struct lock lock;
static _Atomic uint32_t collector_waits;
static attachment_id first_spare;

void attachments_lock(void)
{
    while (collector_waits)
        os_futex_wait(&collector_waits, true, OS_FOREVER);
    lock_acquire(&lock);
}

void attachments_unlock(void)
{
    lock_release(&lock);
}

bool attachments_lock_if_possible(void)
{
    if (lock_try(&lock))
        return true;
    bool taken;
    collector_waits = true;
    for (uint64_t end = os_now() + OS_SECOND / 2; !(taken = lock_try(&lock)) && os_now() < end;)
        os_sleep(OS_MILLISECOND / 20);
    collector_waits = false;
    os_futex_wake(&collector_waits, OS_EVERYONE);
    return taken;
}

AFTER_FORK(reset_lock)
{
    lock = (struct lock){ 0 };
    collector_waits = false;
}

attachment_id attachment_id_of(uintptr_t start)
{
    const uint32_t *entry = attachments.last ? side_table_find(&ids, start) : NULL;
    return entry ? *entry : ATTACHMENT_NONE;
}

struct attachment *attachment_find(uintptr_t start)
{
    attachment_id id = attachment_id_of(start);
    return id ? attachment_at(id) : NULL;
}

static attachment_id take_spare(void)
{
    attachment_id id = first_spare;
    if (id) {
        first_spare = attachment_at(id)->next;
        return id;
    }
    id = attachments.last + 1;
    if (id / ATTACHMENTS_PER_CHUNK == ATTACHMENT_CHUNKS)
        return ATTACHMENT_NONE;
    struct attachment **chunk = &attachments.chunks[id / ATTACHMENTS_PER_CHUNK];
    if (!*chunk && !(*chunk = os_map_private(ATTACHMENTS_PER_CHUNK * sizeof **chunk)))
        return ATTACHMENT_NONE;
    atomic_store_explicit(&attachments.last, id, memory_order_release);
    return id;
}

/* A finalizer's queue gives up its own members. */
static void detach(attachment_id id)
{
    struct attachment *attachment = attachment_at(id);
    attachment_clear_weak(attachment);
    if (attachment->block)
        *side_table_find(&ids, attachment->block) = ATTACHMENT_NONE;
    atomic_store_explicit(&attachment->block, 0, memory_order_release);
    atomic_store_explicit(&attachment->finalizer, NULL, memory_order_release);
    attachment->disposed = attachment->closes_stream = false;
    if (!attachment->queued) {
        attachment->next = first_spare;
        first_spare = id;
    }
}

struct attachment *attachment_make(struct block block)
{
    uint32_t *entry = side_table_make(&ids, block.start);
    if (!entry)
        return NULL;
    /* A block that overran its tag can be freed as a plain one, and leave its attachment behind. */
    if (block_change_state(block, BLOCK_LIVE, BLOCK_WATCHED) && *entry)
        detach(*entry);
    if (!*entry && (*entry = take_spare()))
        atomic_store_explicit(&attachment_at(*entry)->block, block.start, memory_order_release);
    return *entry ? attachment_at(*entry) : NULL;
}

void attachment_clear_weak(struct attachment *attachment)
{
    if (!attachment->has_weak)
        return;
    atomic_store_explicit(&attachment->serial, attachment->serial + 1, memory_order_release);
    attachment->has_weak = false;
    attachment->farthest_weak = 0;
}

void attachment_drop_if_empty(attachment_id id)
{
    const struct attachment *attachment = attachment_at(id);
    if (!attachment->finalizer && !attachment->has_weak && !attachment->queued &&
        !attachment->disposed)
        detach(id);
}

void attachments_forget(uintptr_t start)
{
    if (!attachment_id_of(start))
        return;
    attachments_lock();
    if (attachment_id_of(start))
        detach(attachment_id_of(start));
    attachments_unlock();
}

void attachments_follow(uintptr_t old_start, uintptr_t start, size_t requested)
{
    if (!attachment_id_of(old_start))
        return;
    attachments_lock();
    attachment_id id = attachment_id_of(old_start);
    uint32_t *entry = id ? side_table_make(&ids, start) : NULL;
    if (entry) {
        struct attachment *attachment = attachment_at(id);
        if (attachment->farthest_weak >= requested || attachment->farthest_weak == UINT32_MAX)
            attachment_clear_weak(attachment);
        if (*entry && *entry != id)
            detach(*entry);
        *side_table_find(&ids, old_start) = ATTACHMENT_NONE;
        *entry = id;
        attachment->block = start;
    } else if (id) {
        detach(id);
    }
    attachments_unlock();
}
