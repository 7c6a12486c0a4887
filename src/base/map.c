#include "base/map.h"

enum { FEWEST_SLOTS = 16 };

static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = (key * 0x9e3779b97f4a7c15 >> 32) & mask;
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(struct map *map)
{
    struct map old = *map;
    size_t capacity = old.capacity ? old.capacity * 2 : FEWEST_SLOTS;
    map->slots = ARENA_ARRAY(map->arena, struct map_slot, capacity);
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *find_slot(map, old.slots[i].key) = old.slots[i];
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? find_slot(map, key)->value : 0;
}

void map_set(struct map *map, uint64_t key, uint64_t value)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct map_slot *slot = find_slot(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){ key, value };
}
