#include "malloc/delay.h"

enum {
    /* What the blocks of one small ring occupy. It grows by steps while the budget lasts. */
    RING_STEP = 16 << 10,
    FULL_RING = 512 << 10,
    SHARED_BUDGET = 16 << 20,
    /* The rings of all sizes have fewer slots than this many of the smallest's. */
    RINGS_IN_SMALLEST = 6,
    /* Large blocks have a ring for each power of two. From this size on only addresses wait. */
    PURGED_FROM = 1 << 20,
    LEAST_LARGE = 2,
    MOST_LARGE = 64,
    LARGE_RINGS = 40,
};

bool delay_is_off;

static _Atomic size_t budget_spent;

static struct large_ring {
    _Atomic uint32_t turns;
    _Atomic uintptr_t slots[MOST_LARGE];
} large_rings[LARGE_RINGS];

static struct delay_ring *ring_for(struct thread *self, size_t size)
{
    if (!self->delayed) {
        struct delay_rings *rings = os_map_private(
            sizeof *rings + RINGS_IN_SMALLEST * FULL_RING / SMALLEST_SLOT * sizeof(uintptr_t));
        if (!rings)
            return NULL;
        rings->unused = (uintptr_t *)(rings + 1);
        self->delayed = rings;
    }
    struct delay_ring *ring = &self->delayed->by_size[size / GRANULE];
    if (!ring->slots) {
        self->delayed->unused += FULL_RING / size;
        atomic_signal_fence(memory_order_seq_cst);
        ring->slots = self->delayed->unused - FULL_RING / size;
    }
    return ring;
}

/* The first step is free, so that every thread has some delay. */
static void grow_or_wrap(struct delay_ring *ring, size_t size)
{
    uint32_t longer = ring->length + (uint32_t)(RING_STEP / size);
    if (ring->length == 0 || (longer <= FULL_RING / size && budget_spent < SHARED_BUDGET)) {
        budget_spent += ring->length ? RING_STEP : 0;
        ring->length = longer;
    } else {
        ring->next = 0;
    }
}

static bool return_large(uintptr_t start)
{
    if (start)
        heap_return(large_block(start));
    return start;
}

static void delay_large(struct block block)
{
    unsigned power = 63 - (unsigned)__builtin_clzl(block.size | LARGE_SPACING);
    size_t length = (size_t)PURGED_FROM >> power;
    if (block.size >= PURGED_FROM &&
        !heap_space_purge((void *)block.start, align_up(block.size, OS_PAGE_SIZE))) {
        heap_return(block);
        return;
    }
    struct large_ring *ring = &large_rings[power];
    size_t at = ring->turns++ % (length > LEAST_LARGE ? length : LEAST_LARGE);
    return_large(atomic_exchange(&ring->slots[at], block.start));
}

void delay_or_return(struct thread *self, struct block block)
{
    _Static_assert(PURGED_FROM / LARGE_SPACING <= MOST_LARGE &&
                       (OS_WINDOW_END - OS_HEAP_START) >> LARGE_RINGS == 0,
                   "every large block has a slot");
    if (!delay_is_off && block_is_large(block)) {
        delay_large(block);
        return;
    }
    struct delay_ring *ring = !delay_is_off && self ? ring_for(self, block.size) : NULL;
    if (!ring) {
        heap_return(block);
        return;
    }
    if (ring->next >= ring->length)
        grow_or_wrap(ring, block.size);
    delay_in_ring(ring, block);
}

bool delay_flush(struct thread *self)
{
    bool any = false;
    for (struct large_ring *ring = large_rings; ring < large_rings + LARGE_RINGS; ring++)
        for (size_t at = 0; ring->turns && at < MOST_LARGE; at++)
            any |= return_large(atomic_exchange(&ring->slots[at], 0));
    for (size_t size = SMALLEST_SLOT; self->delayed && size <= LARGEST_SLOT; size += GRANULE) {
        struct delay_ring *ring = &self->delayed->by_size[size / GRANULE];
        for (uintptr_t *slot = ring->slots; ring->length && slot < ring->slots + ring->length;
             slot++) {
            uintptr_t start = *slot;
            *slot = 0;
            if (start)
                heap_return(small_block(start, size));
            any |= start != 0;
        }
    }
    return any;
}
