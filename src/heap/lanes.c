#include "heap/lanes.h"

#include "base/assert.h"
#include "heap/block.h"

enum {
    CLASS_BITS = 8,
    WASTED = 1, /* the key of a unit that was left over */
    /* Each lane opens a span of each size, and huge pages would make all of them resident. */
    MOST_LANES_ON_HUGE_PAGES = 8,
    PURGED_WHEN_FREED_FROM = 1 << 20,
};

/* The last addresses are for jemalloc. The lanes reuse those of dropped chunks instead. */
#define LEFT_FOR_JEMALLOC ((size_t)64 << 30)

_Atomic uint8_t *_Atomic lanes_by_stack[(1 << STACK_ID_BITS) / LANE_LEAF_STACKS];

/* By key, a stack of the spans with free slots: the top one plus one, below a count of changes. */
static _Atomic uint64_t lists[LANES << CLASS_BITS];
/* By whether they are for the kept lane, and for large blocks: the next unit to give out. */
static _Atomic uint32_t open_units[2][2];
static _Atomic unsigned highest_lane;
static _Atomic size_t reuse_hand;

/* Four classes for each doubling, as in jemalloc. */
static uint32_t class_of(size_t size)
{
    unsigned doubling = 63 - (unsigned)__builtin_clzl(size - 1);
    return doubling * 4 + (uint32_t)((size - 1) >> (doubling - 2) & 3);
}

static size_t size_of(uint32_t key)
{
    uint32_t class = key % (1 << CLASS_BITS);
    return (size_t)(5 + class % 4) << (class / 4 - 2);
}

static size_t units_for(size_t size)
{
    if (size > CHUNK_SIZE)
        return align_up(size, CHUNK_SIZE) / SPAN_UNIT;
    return align_up(size <= 4 * (size_t)SPAN_UNIT ? 4 * size : size, SPAN_UNIT) / SPAN_UNIT;
}

static size_t slots_for(size_t size)
{
    return units_for(size) * SPAN_UNIT / size;
}

static struct unit *unit_at(size_t unit)
{
    return &chunk_record(unit / CHUNK_UNITS)->units[unit % CHUNK_UNITS];
}

static uintptr_t unit_start(size_t unit)
{
    return heap_space.start + unit * SPAN_UNIT;
}

static _Atomic uint64_t *bitmap_of(size_t span)
{
    return chunk_record(span / CHUNK_UNITS)->free_slots[span % CHUNK_UNITS];
}

static size_t words_for(uint32_t key)
{
    return key > WASTED ? (slots_for(size_of(key)) + 63) / 64 : 0;
}

static uint64_t all_slots_in(size_t word, size_t slots)
{
    return slots - word * 64 >= 64 ? UINT64_MAX : ((uint64_t)1 << (slots - word * 64)) - 1;
}

void lane_assign(stack_id stack, unsigned lane)
{
    _Atomic uint8_t *_Atomic *leaf = &lanes_by_stack[stack / LANE_LEAF_STACKS];
    if (!*leaf)
        *leaf = os_map_private(LANE_LEAF_STACKS);
    if (*leaf)
        (*leaf)[stack % LANE_LEAF_STACKS] = (uint8_t)lane;
    if (lane > highest_lane)
        highest_lane = lane;
}

static uint64_t with_top(uint64_t list, uint32_t top)
{
    return ((list >> 32) + 1) << 32 | top;
}

static void list_span(uint32_t span)
{
    struct unit *unit = unit_at(span);
    if (unit->listed || atomic_exchange(&unit->listed, true))
        return;
    _Atomic uint64_t *list = &lists[unit->key];
    uint64_t old = *list;
    do
        atomic_store_explicit(&unit->next, (uint32_t)old, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(list, &old, with_top(old, span + 1)));
}

/* Its bitmap is read after it is unlisted, and a slot is put in before its span is listed. So no
 * free slot is forgotten. */
static bool unlist_span(uint32_t key, uint32_t *span)
{
    uint64_t old = lists[key];
    do {
        if ((uint32_t)old == 0)
            return false;
        *span = (uint32_t)old - 1;
    } while (!atomic_compare_exchange_weak(&lists[key], &old, with_top(old, unit_at(*span)->next)));
    unit_at(*span)->listed = false;
    return true;
}

static void give_back(uint32_t span, size_t word, uint64_t slots)
{
    if (!slots)
        return;
    ASSERT(!(bitmap_of(span)[word] & slots));
    bitmap_of(span)[word] |= slots;
    list_span(span);
}

static bool claim_reusable(size_t first, size_t count)
{
    size_t claimed = 0;
    while (claimed < count && chunk_is(first + claimed, CHUNK_REUSABLE) &&
           atomic_fetch_and(&chunk_flags[first + claimed], ~CHUNK_REUSABLE) & CHUNK_REUSABLE)
        claimed++;
    if (claimed == count && os_map_at(chunk_range(first).start, count * CHUNK_SIZE) == 0)
        return true;
    while (claimed > 0)
        chunk_flags[first + --claimed] |= CHUNK_REUSABLE;
    return false;
}

static uintptr_t reuse_dropped_chunks(size_t count)
{
    size_t total = chunk_count();
    for (size_t step = 0; step < total; step++) {
        size_t first = (reuse_hand + step) % total;
        if (first + count <= total && claim_reusable(first, count)) {
            reuse_hand = first + count;
            return chunk_range(first).start;
        }
    }
    return 0;
}

/* Returns the first unit of the new chunks, plus one. */
static uint32_t add_chunks(size_t count, bool dense)
{
    size_t size = count * CHUNK_SIZE, left = OS_WINDOW_END - heap_space.start - heap_space.size;
    uintptr_t start = left < LEFT_FOR_JEMALLOC + size ? reuse_dropped_chunks(count) : 0;
    if (!start)
        start = heap_space_extend_aligned(size, CHUNK_SIZE);
    if (!start || !chunks_make_records())
        return 0;
    if (dense && highest_lane <= MOST_LANES_ON_HUGE_PAGES)
        os_prefer_huge_pages(start, size);
    for (size_t i = 0; i < count; i++)
        chunk_flags[chunk_of(start) + i] = CHUNK_IN_LANES;
    return (uint32_t)(chunk_of(start) * CHUNK_UNITS) + 1;
}

static void waste_rest_of_chunk(uint32_t from)
{
    for (; from % CHUNK_UNITS != 0; from++)
        unit_at(from)->key = WASTED;
}

/* Returns the first of `count` new units, plus one. */
static uint32_t take_units(uint32_t key, uint32_t count)
{
    bool large = size_of(key) > LARGEST_SLOT;
    if (count >= CHUNK_UNITS)
        return add_chunks(count / CHUNK_UNITS, false);
    _Atomic uint32_t *open = &open_units[key >> CLASS_BITS == LANE_KEPT][large];
    uint32_t next = *open;
    while (next % CHUNK_UNITS != 0 && next % CHUNK_UNITS + count <= CHUNK_UNITS)
        if (atomic_compare_exchange_weak(open, &next, next + count))
            return next + 1;
    uint32_t fresh = add_chunks(1, !large);
    if (fresh)
        waste_rest_of_chunk(atomic_exchange(open, fresh - 1 + count));
    return fresh;
}

static bool open_span(uint32_t key, uint32_t *span)
{
    uint32_t count = (uint32_t)units_for(size_of(key)), first = take_units(key, count);
    if (!first)
        return false;
    *span = first - 1;
    /* Backwards, so that whoever sees the first key sees the whole span. */
    for (uint32_t unit = *span + count; unit-- > *span;) {
        unit_at(unit)->span = *span;
        unit_at(unit)->key = key;
    }
    for (size_t word = 0; word < words_for(key); word++)
        bitmap_of(*span)[word] = all_slots_in(word, slots_for(size_of(key)));
    return true;
}

/* Takes one word of slots, or just one slot if they are large. */
static void take_from(uint32_t span, struct lane_cursor *cursor)
{
    _Atomic uint64_t *bitmap = bitmap_of(span);
    size_t words = words_for(cursor->key), word = 0;
    for (; word < words && !cursor->slots; word++) {
        uint64_t wanted = bitmap[word];
        if (size_of(cursor->key) > LARGEST_SLOT)
            wanted &= -wanted;
        cursor->slots = wanted ? atomic_fetch_and(&bitmap[word], ~wanted) & wanted : 0;
        cursor->word = span * UNIT_WORDS + (uint32_t)word;
    }
    for (word--; word < words; word++) {
        if (bitmap[word]) {
            list_span(span);
            return;
        }
    }
}

static __attribute__((noinline)) bool refill(struct lane_cursor *cursor, uint32_t key)
{
    give_back(cursor->word / UNIT_WORDS, cursor->word % UNIT_WORDS, cursor->slots);
    *cursor = (struct lane_cursor){ .key = key };
    for (uint32_t span; !cursor->slots;) {
        if (!unlist_span(key, &span) && !open_span(key, &span))
            return false;
        take_from(span, cursor);
        /* Its chunk was dropped and reused while this thread stood still. */
        if (cursor->slots && unit_at(span)->key != key) {
            give_back(span, cursor->word % UNIT_WORDS, cursor->slots);
            cursor->slots = 0;
        }
    }
    return true;
}

void *lanes_take(struct lane_cursors *cursors, unsigned lane, size_t size)
{
    uint32_t class = class_of(size), key = lane << CLASS_BITS | class;
    struct lane_cursor *cursor = &cursors->by_key[(lane * 37 + class) % LANE_CURSORS];
    ASSERT(lane != LANE_NONE && lane < LANES && size_of(key) == size);
    if ((cursor->key != key || !cursor->slots) && !refill(cursor, key))
        return NULL;
    size_t slot = (size_t)cursor->word % UNIT_WORDS * 64 + (size_t)__builtin_ctzll(cursor->slots);
    cursor->slots &= cursor->slots - 1;
    return (void *)(unit_start(cursor->word / UNIT_WORDS) + slot * size);
}

static const struct unit *unit_of(uintptr_t address)
{
    return unit_at((address - heap_space.start) / SPAN_UNIT);
}

static size_t number_in_span(const struct unit *unit, uintptr_t address)
{
    return (address - unit_start(unit->span)) / size_of(unit->key);
}

void lanes_return(uintptr_t slot)
{
    const struct unit *unit = unit_of(slot);
    size_t number = number_in_span(unit, slot);
    if (size_of(unit->key) >= PURGED_WHEN_FREED_FROM)
        heap_space_purge((void *)slot, size_of(unit->key));
    give_back(unit->span, number / 64, (uint64_t)1 << number % 64);
}

struct range lanes_slot_at(uintptr_t address)
{
    const struct unit *unit = unit_of(address);
    uintptr_t end = align_down(address, SPAN_UNIT) + SPAN_UNIT;
    if (unit->key == WASTED || number_in_span(unit, address) >= slots_for(size_of(unit->key)))
        return (struct range){ end, end };
    uintptr_t start = unit_start(unit->span) + number_in_span(unit, address) * size_of(unit->key);
    return (struct range){ start, start + size_of(unit->key) };
}

bool lanes_chunk_is_whole(size_t index)
{
    for (size_t unit = 0; unit < CHUNK_UNITS; unit++)
        if (!chunk_record(index)->units[unit].key)
            return false;
    return true;
}

/* The words of the bitmap that starts at a unit, if one does. */
static size_t words_at(size_t unit)
{
    uint32_t key = unit_at(unit)->key;
    return unit_at(unit)->span == unit ? words_for(key) : 0;
}

void lanes_take_free_slots(struct held_slots *hold, size_t index)
{
    *hold = (struct held_slots){ .chunk = index };
    for (size_t unit = 0, span = index * CHUNK_UNITS; unit < CHUNK_UNITS; unit++, span++)
        for (size_t word = 0, words = words_at(span); word < words; word++)
            if (bitmap_of(span)[word])
                hold->slots[unit][word] = atomic_exchange(&bitmap_of(span)[word], 0);
}

bool lanes_is_held(const struct held_slots *hold, uintptr_t slot)
{
    if (chunk_of(slot) != hold->chunk)
        return false;
    const struct unit *unit = unit_of(slot);
    size_t number = number_in_span(unit, slot);
    return hold->slots[unit->span % CHUNK_UNITS][number / 64] >> number % 64 & 1;
}

static bool overlaps(const struct page_set *pages, uintptr_t slot, size_t size)
{
    size_t first = page_in_chunk(slot),
           last = first + (slot % OS_PAGE_SIZE + size - 1) / OS_PAGE_SIZE;
    for (size_t page = first; page <= last && page < CHUNK_PAGES; page++)
        if (page_set_has(pages, page))
            return true;
    return false;
}

void lanes_release_held(struct held_slots *hold, const struct page_set *kept)
{
    for (size_t unit = 0, span = hold->chunk * CHUNK_UNITS; unit < CHUNK_UNITS; unit++, span++) {
        for (size_t word = 0; word < UNIT_WORDS; word++) {
            uint64_t released = hold->slots[unit][word];
            for (uint64_t rest = kept ? released : 0; rest; rest &= rest - 1) {
                size_t size = size_of(unit_at(span)->key);
                size_t number = word * 64 + (size_t)__builtin_ctzll(rest);
                if (overlaps(kept, unit_start(span) + number * size, size))
                    released &= ~(rest & -rest);
            }
            hold->slots[unit][word] &= ~released;
            give_back((uint32_t)span, word, released);
        }
    }
}

static void trim_span(uint32_t span)
{
    uint64_t taken[UNIT_WORDS];
    size_t size = size_of(unit_at(span)->key), words = words_at(span);
    bool is_free =
        heap_page_get(unit_start(span)) > (size > LARGEST_SLOT ? PAGE_CLEAN : PAGE_DIRTY);
    for (size_t word = 0; word < words && is_free; word++)
        is_free = bitmap_of(span)[word] == all_slots_in(word, slots_for(size));
    if (!is_free)
        return;
    for (size_t word = 0; word < words; word++) {
        taken[word] = atomic_exchange(&bitmap_of(span)[word], 0);
        is_free &= taken[word] == all_slots_in(word, slots_for(size));
    }
    if (is_free)
        heap_space_purge((void *)unit_start(span), units_for(size) * SPAN_UNIT);
    for (size_t word = 0; word < words; word++)
        give_back(span, word, taken[word]);
}

void lanes_trim(void)
{
    for (size_t index = 0; highest_lane && index < chunk_count(); index++) {
        if (!chunk_is(index, CHUNK_IN_LANES) || chunk_is(index, CHUNK_DROPPED))
            continue;
        for (size_t span = index * CHUNK_UNITS; span < (index + 1) * CHUNK_UNITS; span++)
            if (unit_at(span)->listed)
                trim_span((uint32_t)span);
    }
}

bool lanes_has_forgotten(size_t index)
{
    for (size_t unit = 0; unit < CHUNK_UNITS; unit++)
        if (chunk_record(index)->units[unit].listed)
            return false;
    return true;
}

size_t lanes_oldest_chunk(void)
{
    return reuse_hand;
}
