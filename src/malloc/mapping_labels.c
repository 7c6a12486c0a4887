#include "malloc/mapping_labels.h"

#include "heap/ordinals.h"
#include "malloc/labels.h"
#include "process/process.h"
#include "resources/mapping_table.h"

static _Atomic size_t followed_count;

/* They lie behind the stacks, so that a process that is not traced has no room set aside for them.
 */
static struct trace_mapping *followed(void)
{
    return (struct trace_mapping *)(ordinals.stacks + TRACE_MAX_STACKS);
}

void *mapping_labels_map(__typeof__(&mmap) real, void *address, size_t size, int protection,
                         int flags, int file, off_t offset, struct origin origin)
{
    stack_id stack = origin_stack(origin);
    struct labelling labelling = labels_next(heap_origin(0, stack), origin.frame);
    size_t slot = labelling.wanted_at && !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE))
                      ? followed_count++
                      : TRACE_MAX_MAPPINGS;
    void *place = slot < TRACE_MAX_MAPPINGS ? (void *)trace_mapping_start(slot)
                                            : process_place_mapping(address, size, flags);
    void *result = real(place, size, protection, flags, file, offset);
    if (result == MAP_FAILED)
        return result;
    mapping_note_map(result, address, size, protection, flags, origin);
    mapping_note_label(result, labelling.label);
    if (slot < TRACE_MAX_MAPPINGS && result == place && size < TRACE_MAPPING_SPACING) {
        size = align_up(size, OS_PAGE_SIZE);
        followed()[slot] = (struct trace_mapping){ labelling.label, size, size, stack };
        labels_announce((uintptr_t)result, stack, labelling);
    }
    return result;
}

void mapping_labels_note_resize(const void *start, size_t old_size, size_t size)
{
    size_t slot = trace_mapping_slot((uintptr_t)start);
    if (slot >= TRACE_MAX_MAPPINGS || !followed()[slot].label)
        return;
    struct trace_mapping *mapping = &followed()[slot];
    size_t end = (uintptr_t)start - trace_mapping_start(slot) + align_up(size, OS_PAGE_SIZE);
    size_t gone = align_up(old_size, OS_PAGE_SIZE);
    mapping->mapped += align_up(size, OS_PAGE_SIZE);
    mapping->mapped -= gone < mapping->mapped ? gone : mapping->mapped;
    if (size > 0 && end > mapping->extent)
        mapping->extent = end;
    if (mapping->mapped == 0)
        mapping->label = 0;
}

uintptr_t mapping_labels_table(void)
{
    return (uintptr_t)followed();
}
