#include "reclaim/weak.h"

#include "base/after_fork.h"
#include "os/futex.h"
#include "world/world.h"

static _Atomic uint32_t weak_window;

/* Keeps the compiler from holding an address only in some other form, or not at all. */
#define HOLD(address) __asm__ volatile("" : "+r"(address) : : "memory")

bool weak_init(struct bilge_weak *weak, struct block block, uintptr_t address)
{
    size_t offset = address - block.start;
    attachments_lock();
    struct attachment *attachment = attachment_make(block);
    if (attachment) {
        attachment->has_weak = true;
        if (offset > attachment->farthest_weak)
            attachment->farthest_weak = offset < UINT32_MAX ? (uint32_t)offset : UINT32_MAX;
        *weak = (struct bilge_weak){ attachment, attachment->serial, offset };
    }
    attachments_unlock();
    HOLD(address);
    return attachment;
}

/* A reader that has been asleep must not write an old window over a newer one. */
static bool note_read(struct attachment *attachment, uint32_t window)
{
    uint32_t noted = attachment->read_in;
    return noted == window || (weak_window == window && atomic_compare_exchange_strong(
                                                            &attachment->read_in, &noted, window));
}

void *weak_get(const struct bilge_weak *weak)
{
    struct attachment *attachment = weak->attachment;
    while (attachment->serial == weak->serial) {
        uintptr_t start = attachment->block;
        HOLD(start);
        uint32_t window = weak_window;
        if (window % WINDOW_PHASES == WINDOW_BLOCKING) {
            os_futex_wait(&weak_window, window, OS_FOREVER);
            continue;
        }
        if (window % WINDOW_PHASES == WINDOW_OPEN && !note_read(attachment, window))
            continue;
        if (weak_window == window && attachment->serial == weak->serial) {
            HOLD(start);
            return (void *)(start + weak->offset);
        }
    }
    return NULL;
}

void weak_open_window(void)
{
    ASSERT(world_is_stopped());
    weak_window = weak_window / WINDOW_PHASES * WINDOW_PHASES + WINDOW_OPEN;
}

uint32_t weak_block_readers(void)
{
    ASSERT(weak_window % WINDOW_PHASES == WINDOW_OPEN);
    return weak_window++;
}

void weak_end_window(void)
{
    uint32_t window = weak_window;
    if (window % WINDOW_PHASES == WINDOW_ENDED)
        return;
    weak_window = (window / WINDOW_PHASES + 1) * WINDOW_PHASES;
    if (window % WINDOW_PHASES == WINDOW_BLOCKING)
        os_futex_wake(&weak_window, OS_EVERYONE);
}

AFTER_FORK(end_parents_window)
{
    weak_end_window();
}
