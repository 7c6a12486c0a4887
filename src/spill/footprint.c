#include "spill/footprint.h"

#include "heap/usage.h"
#include "os/headroom.h"
#include "roots/mappings.h"

enum { LEAST_HEADROOM = 16 << 20 };

_Atomic bool footprint_has_files;

static size_t smaller(size_t one, size_t other)
{
    return one < other ? one : other;
}

void footprint_count_files(struct footprint *footprint)
{
    footprint->files = footprint->lost = footprint->cold = 0;
    for (size_t index = 0; footprint_has_files && index < chunk_count(); index++) {
        if (!chunk_is(index, CHUNK_ON_FILE))
            continue;
        const struct chunk *chunk = chunk_record(index);
        size_t came_back = page_set_count(&chunk->used) * OS_PAGE_SIZE;
        footprint->files++;
        footprint->lost += chunk->native_bytes > came_back ? chunk->native_bytes - came_back : 0;
        footprint->cold += chunk->cold_pages * OS_PAGE_SIZE;
    }
}

/* The whole process is quicker to measure than the heap, and mostly shows that all is well. */
void footprint_measure(struct footprint *footprint, size_t max_heap, struct arena *scratch)
{
    struct mappings mappings = { .arena = scratch };
    size_t wanted = max_heap ? max_heap : SIZE_MAX;
    footprint->limit = os_memory_limit(scratch);
    footprint->headroom = os_memory_headroom_with_swap(scratch);
    footprint->in_heap = os_resident_bytes(scratch);
    size_t ceiling =
        smaller(footprint->limit, smaller(footprint->headroom, SIZE_MAX / 2) + footprint->in_heap);
    footprint->heap_limit = smaller(wanted, ceiling / 10 * 9);
    if (footprint->in_heap > footprint->heap_limit && footprint->heap_limit == wanted &&
        mappings_read(&mappings, true)) {
        footprint->in_heap = 0;
        vector_each(mapping, &mappings)
            footprint->in_heap += heap_holds(mapping->range.start) ? mapping->resident : 0;
    }
    footprint_count_files(footprint);
}

/* Slots are up to a quarter larger than what glibc would use, so only three quarters of what is in
 * memory counts. If spilling cannot keep up, all of it does: the process is about to be killed. */
struct drop footprint_find_excess(const struct footprint *footprint, bool is_behind,
                                  struct arena *scratch)
{
    size_t resident = os_private_resident_bytes(scratch), in_use = usage_in_use();
    size_t live = smaller(resident + footprint->cold, in_use > resident ? in_use : resident);
    size_t native = footprint->lost + live / 4 * 3, short_by = 0;
    /* Little headroom alone proves nothing: others may have taken it, or a cache. */
    if (is_behind && resident + footprint->lost >= footprint->limit / 4 * 3) {
        size_t margin =
            footprint->limit / 32 > LEAST_HEADROOM ? footprint->limit / 32 : LEAST_HEADROOM;
        size_t room = smaller(os_memory_headroom_at_most(scratch),
                              footprint->limit - smaller(footprint->limit, resident));
        short_by = room < margin ? 2 * margin - room : 0;
    }
    return (struct drop){ .total_bytes = native - smaller(native, footprint->limit),
                          .resident_bytes = short_by };
}
