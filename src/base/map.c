#include "base/map.h"

enum { FEWEST_SLOTS = 16 };

static void grow(struct map *map)
{
    struct map old = *map;
    size_t capacity = old.capacity ? old.capacity * 2 : FEWEST_SLOTS;
    map->slots = ARENA_ARRAY(map->arena, struct map_slot, capacity);
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *map_find_slot(map, old.slots[i].key) = old.slots[i];
}

void map_set(struct map *map, uint64_t key, uint64_t value)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct map_slot *slot = map_find_slot(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){ key, value };
}
