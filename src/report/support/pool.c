#include "report/support/pool.h"

#include <libiberty/hashtab.h>
#include <libiberty/libiberty.h>
#include <libiberty/objalloc.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pool {
    struct objalloc *memory;
};

struct pool *pool_new(void)
{
    struct pool *pool = XNEW(struct pool);
    pool->memory = objalloc_create();
    if (!pool->memory)
        xmalloc_failed(sizeof *pool->memory);
    return pool;
}

void pool_free(struct pool *pool)
{
    objalloc_free(pool->memory);
    free(pool);
}

void *pool_allocate(struct pool *pool, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        xmalloc_failed(SIZE_MAX);
    void *items = _objalloc_alloc(pool->memory, total);
    if (!items)
        xmalloc_failed(total);
    return memset(items, 0, total);
}

void *pool_copy(struct pool *pool, const void *bytes, size_t size)
{
    void *copy = pool_allocate(pool, size + 1, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *pool_string(struct pool *pool, const char *text)
{
    return pool_copy(pool, text, strlen(text));
}

char *pool_format(struct pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        xmalloc_failed(strlen(format));
    char *copy = pool_string(pool, text);
    free(text);
    return copy;
}

void *pool_make_room(struct pool *pool, void *items, size_t count, size_t size)
{
    bool full = (count & (count - 1)) == 0; /* capacities are powers of two */
    if (!full)
        return items;
    void *larger = pool_allocate(pool, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

struct table {
    struct pool *pool;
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

static void *allocate_for_table(void *pool, size_t count, size_t size)
{
    return pool_allocate(pool, count, size);
}

struct table *table_new(struct pool *pool)
{
    struct table *table = POOL_NEW(pool, struct table, 1);
    table->pool = pool;
    table->entries =
        htab_create_alloc_ex(0, hash_entry, same_key, NULL, pool, allocate_for_table, NULL);
    return table;
}

void **table_slot(struct table *table, const void *key, size_t size)
{
    struct entry wanted = { key, size, iterative_hash(key, size, 0), NULL };
    void **slot = htab_find_slot_with_hash(table->entries, &wanted, wanted.hash, INSERT);
    if (!*slot) {
        wanted.key = pool_copy(table->pool, key, size);
        *slot = pool_copy(table->pool, &wanted, sizeof wanted);
    }
    return &((struct entry *)*slot)->value;
}
