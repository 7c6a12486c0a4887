#include "report/arena.h"

#include <libiberty/hashtab.h>
#include <libiberty/libiberty.h>
#include <libiberty/objalloc.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct arena {
    struct objalloc *memory;
};

struct arena *arena_new(void)
{
    struct arena *arena = XNEW(struct arena);
    arena->memory = objalloc_create();
    if (!arena->memory)
        xmalloc_failed(sizeof *arena->memory);
    return arena;
}

void arena_free(struct arena *arena)
{
    objalloc_free(arena->memory);
    free(arena);
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        xmalloc_failed(SIZE_MAX);
    void *items = _objalloc_alloc(arena->memory, total);
    if (!items)
        xmalloc_failed(total);
    return memset(items, 0, total);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        xmalloc_failed(strlen(format));
    char *copy = arena_string(arena, text);
    free(text);
    return copy;
}

void *arena_make_room(struct arena *arena, void *items, size_t count, size_t size)
{
    bool full = (count & (count - 1)) == 0; /* capacities are powers of two */
    if (!full)
        return items;
    void *larger = arena_allocate(arena, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

struct table {
    struct arena *arena;
    htab_t entries;
};

struct entry {
    const void *key;
    size_t size;
    hashval_t hash;
    void *value;
};

static hashval_t hash_entry(const void *entry)
{
    return ((const struct entry *)entry)->hash;
}

static int same_key(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->hash == b->hash && a->size == b->size && memcmp(a->key, b->key, a->size) == 0;
}

static void *allocate_for_table(void *arena, size_t count, size_t size)
{
    return arena_allocate(arena, count, size);
}

struct table *table_new(struct arena *arena)
{
    struct table *table = ARENA_NEW(arena, struct table, 1);
    table->arena = arena;
    table->entries =
        htab_create_alloc_ex(0, hash_entry, same_key, NULL, arena, allocate_for_table, NULL);
    return table;
}

void **table_slot(struct table *table, const void *key, size_t size)
{
    struct entry wanted = { key, size, iterative_hash(key, size, 0), NULL };
    void **slot = htab_find_slot_with_hash(table->entries, &wanted, wanted.hash, INSERT);
    if (!*slot) {
        wanted.key = arena_copy(table->arena, key, size);
        *slot = arena_copy(table->arena, &wanted, sizeof wanted);
    }
    return &((struct entry *)*slot)->value;
}
