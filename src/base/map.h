/* A hash table from numbers to numbers, on an arena; set up as `{ .arena = arena }`.
 * Context: inside arena_try. */
#ifndef BILGE_BASE_MAP_H
#define BILGE_BASE_MAP_H

#include "base/arena.h"

struct map_slot {
    uint64_t key, value;
};

/* A value of zero means absent. */
struct map {
    struct map_slot *slots;
    size_t count, capacity;
    struct arena *arena;
};

static inline struct map_slot *map_find_slot(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = (key * 0x9e3779b97f4a7c15 >> 32) & mask;
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_find_slot(map, key)->value : 0;
}

void map_set(struct map *map, uint64_t key, uint64_t value);

/* Folds one more number into a hash. */
static inline uint64_t hash_add(uint64_t hash, uint64_t number)
{
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 + number + 1;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 31;
}

#endif
