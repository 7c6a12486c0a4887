#include "backtrace/tuples.h"

#include "backtrace/writer.h"
#include "os/memory.h"
#include "os/syscall.h"

#include <string.h>
#include <sys/mman.h>

enum { FIRST_SEGMENT_BITS = 10, FIRST_INDEX_BITS = 10, ID_MASK = (1 << TUPLE_ID_BITS) - 1 };

/* An id, with some bits of its tuple's hash above it. Zero is free. */
typedef _Atomic uint32_t slot;

static unsigned index_bits(uintptr_t index)
{
    return index % OS_PAGE_SIZE;
}

static slot *index_slots(uintptr_t index)
{
    return (slot *)align_down(index, OS_PAGE_SIZE);
}

static uint64_t hash_of(const struct tuple *tuple)
{
    const uint32_t *word = tuple->words;
    uint64_t sum = word[0] * 0x9e3779b97f4a7c15 + word[1] * 0xc2b2ae3d27d4eb4f +
                   word[2] * 0xd6e8feb86659fd93 + word[3] * 0xa0761d6478bd642f +
                   word[4] * 0xe7037ed1a0b428db + word[5] * 0x8ebc6af09c88c6e3;
    return (sum ^ sum >> 32) * 0x9e3779b97f4a7c15;
}

static uint32_t tag_of(uint64_t hash)
{
    return (uint32_t)hash & ~(uint32_t)ID_MASK;
}

static unsigned segment_of(uint32_t id)
{
    return 31 - (unsigned)__builtin_clz((id >> FIRST_SEGMENT_BITS) + 1);
}

static struct tuple *place_of(const struct tuples *set, uint32_t id)
{
    unsigned segment = segment_of(id);
    return &set->segments[segment][id - (((1u << segment) - 1) << FIRST_SEGMENT_BITS)];
}

const struct tuple *tuples_get(const struct tuples *set, uint32_t id)
{
    static const struct tuple zeros;
    return id == 0 || id > atomic_load(&set->count) ? &zeros : place_of(set, id);
}

static inline uint32_t find(const struct tuples *set, const struct tuple *tuple, uint64_t hash)
{
    uintptr_t index = atomic_load(&set->index);
    if (!index)
        return 0;
    size_t mask = ((size_t)1 << index_bits(index)) - 1;
    for (size_t at = hash >> (64 - index_bits(index));; at = (at + 1) & mask) {
        uint32_t entry = atomic_load(&index_slots(index)[at]);
        if (!entry)
            return 0;
        uint32_t id = entry ^ tag_of(hash);
        if (id <= ID_MASK && __builtin_memcmp(place_of(set, id), tuple, sizeof *tuple) == 0)
            return id;
    }
}

static void enter_in_index(uintptr_t index, uint32_t id, uint64_t hash)
{
    size_t mask = ((size_t)1 << index_bits(index)) - 1;
    size_t at = hash >> (64 - index_bits(index));
    while (atomic_load(&index_slots(index)[at]))
        at = (at + 1) & mask;
    atomic_store_explicit(&index_slots(index)[at], id | tag_of(hash), memory_order_release);
}

static bool grow_index(struct tuples *set)
{
    uintptr_t old = set->index;
    unsigned bits = old ? index_bits(old) + 1 : FIRST_INDEX_BITS;
    uintptr_t slots = (uintptr_t)os_map_private(sizeof(slot) << bits);
    if (!slots)
        return false;
    /* A page that is read before it is written faults twice. */
    memset((void *)slots, 0, sizeof(slot) << bits);
    for (uint32_t id = 1; id <= set->count; id++)
        enter_in_index(slots + bits, id, hash_of(place_of(set, id)));
    set->index = slots + bits;
    /* A reader still in the old index finds it empty, and looks again under the lock. */
    if (old)
        os_syscall(SYS_madvise, index_slots(old), sizeof(slot) << index_bits(old), MADV_DONTNEED);
    return true;
}

static uint32_t add(struct tuples *set, const struct tuple *tuple, uint64_t hash)
{
    uint32_t id = set->count + 1;
    if (id > ID_MASK)
        return 0;
    if (id > (1u << index_bits(set->index)) / 4 * 3 && !grow_index(set))
        return 0;
    struct tuple **segment = &set->segments[segment_of(id)];
    if (!*segment)
        *segment = os_map_private(sizeof *tuple << FIRST_SEGMENT_BITS << segment_of(id));
    if (!*segment)
        return 0;
    *place_of(set, id) = *tuple;
    atomic_store_explicit(&set->count, id, memory_order_release);
    enter_in_index(set->index, id, hash);
    return id;
}

static __attribute__((noinline)) uint32_t find_or_add(struct tuples *set, const struct tuple *tuple,
                                                      uint64_t hash)
{
    if (!writer_enter())
        return 0;
    uint32_t id = find(set, tuple, hash);
    if (!id)
        id = add(set, tuple, hash);
    writer_leave();
    return id;
}

uint32_t tuples_intern(struct tuples *set, const struct tuple *tuple)
{
    uint64_t hash = hash_of(tuple);
    uint32_t id = find(set, tuple, hash);
    return id ? id : find_or_add(set, tuple, hash);
}

void tuples_intern_all(struct tuples *set, const struct tuple *tuples, size_t count, uint32_t *ids)
{
    uintptr_t index = atomic_load(&set->index);
    for (size_t i = 0; index && i < count; i++)
        ids[i] = atomic_load(&index_slots(index)[hash_of(&tuples[i]) >> (64 - index_bits(index))]) &
                 ID_MASK;
    for (size_t i = 0; index && i < count; i++)
        __builtin_prefetch(place_of(set, ids[i]));
    for (size_t i = 0; i < count; i++)
        ids[i] = tuples_intern(set, &tuples[i]);
}
