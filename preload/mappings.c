/* Calls that map and unmap memory. */
#include "heap/ordinals.h"
#include "interpose.h"
#include "malloc/mapping_labels.h"
#include "process/heap_advice.h"
#include "process/process.h"
#include "resources/mapping_table.h"

#include <sys/mman.h>

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (ordinals.stacks)
        return WITH_ORIGIN(RECORD_MMAP, mapping_labels_map, REAL(mmap), address, size, protection,
                           flags, file, offset);
    void *result = REAL(mmap)(process_place_mapping(address, size, flags), size, protection, flags,
                              file, offset);
    return WITH_ORIGIN(RECORD_MMAP, mapping_note_map, result, address, size, protection, flags);
}

EXPORT_ALIAS(mmap64, mmap);

EXPORT int munmap(void *start, size_t size)
{
    mapping_note_unmap(start, size);
    int result = REAL(munmap)(start, size);
    if (ordinals.stacks && result == 0)
        mapping_labels_note_resize(start, size, 0);
    return result;
}

void *remap(void *start, size_t old_size, size_t size, int flags, void *wanted) __asm__("mremap");

EXPORT void *remap(void *start, size_t old_size, size_t size, int flags, void *wanted)
{
    bool owes_zeros = heap_advice_before_remap(start, old_size, size, flags, wanted);
    struct remapping before = mapping_before_remap(start, old_size);
    void *result = NEXT_NAMED(__typeof__(&remap), "mremap")(start, old_size, size, flags, wanted);
    if (owes_zeros && result != MAP_FAILED)
        heap_advice_make_zeros(start, old_size);
    if (ordinals.stacks && result != MAP_FAILED)
        mapping_labels_note_resize(start, old_size, result == start ? size : 0);
    return WITH_ORIGIN(RECORD_MREMAP, mapping_note_remap, result, &before, size, flags);
}
