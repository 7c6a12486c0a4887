#include "base/vector.h"

enum { FEWEST_ITEMS = 16 };

void *vector_grow(struct arena *arena, void *items, size_t *capacity, size_t wanted,
                  size_t item_size)
{
    size_t grown = *capacity ? *capacity * 2 : FEWEST_ITEMS;
    if (grown < wanted)
        grown = wanted;
    items = arena_grow(arena, items, *capacity * item_size, grown * item_size);
    *capacity = grown;
    return items;
}
