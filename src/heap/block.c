#include "heap/block.h"

#include "heap/pointers.h"

struct ranges unreadable_pages;
struct size_class size_classes[LARGEST_SLOT / GRANULE + 1];

void size_classes_start(void)
{
    enum { CLASSES_PER_DOUBLING = 4 };
    uint32_t size = SMALLEST_SLOT, reciprocal = UINT32_MAX / size + 1;
    for (uint32_t granules = 0; granules <= LARGEST_SLOT / GRANULE; granules++) {
        if (granules * GRANULE > size) {
            uint32_t step = (1U << (31 - __builtin_clz(size))) / CLASSES_PER_DOUBLING;
            size += step > GRANULE ? step : GRANULE;
            reciprocal = UINT32_MAX / size + 1;
        }
        size_classes[granules] = (struct size_class){ size, reciprocal };
    }
}

bool block_find_in_use(uintptr_t address, struct block *block)
{
    return heap_holds(address) && block_find(address, block) &&
           !tag_is_freed(block_read_tag(*block));
}

bool block_change_state(struct block block, enum block_state from, enum block_state to)
{
    block_tag tag = block_read_tag(block);
    while (tag_has_state(tag, from) && tag_is_intact(tag))
        if (atomic_compare_exchange_weak(block.tag, &tag, tag_with_state(tag, to)))
            return true;
    return false;
}
