/* Memory that is released all at once, and tables kept in it. Running out ends the program. */
#ifndef BILGE_REPORT_SUPPORT_POOL_H
#define BILGE_REPORT_SUPPORT_POOL_H

#include <stddef.h>

struct pool;

struct pool *pool_new(void);
void pool_free(struct pool *pool);

/* Zeroed. */
void *pool_allocate(struct pool *pool, size_t count, size_t size);
#define POOL_NEW(pool, type, count) ((type *)pool_allocate((pool), (count), sizeof(type)))

/* The copy is followed by a NUL. */
void *pool_copy(struct pool *pool, const void *bytes, size_t size);
char *pool_string(struct pool *pool, const char *text);
char *pool_format(struct pool *pool, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns `items`, or a copy of it, with room for one more than `count`. The array must have grown
 * by this function alone. */
void *pool_make_room(struct pool *pool, void *items, size_t count, size_t size);

/* Yields the new, zeroed, last item: POOL_APPEND(pool, items, count) = value. */
#define POOL_APPEND(pool, items, count)                                                            \
    (*((items) = pool_make_room((pool), (items), (count), sizeof(__typeof__(*(items)))),           \
       &(items)[(count)++]))

/* Maps runs of bytes to pointers. */
struct table;

struct table *table_new(struct pool *pool);

/* Where the key's value is kept, which holds NULL for a new key. The place never moves. */
void **table_slot(struct table *table, const void *key, size_t size);

/* The same, where the key is an address. */
static inline void **table_slot_of(struct table *table, const void *object)
{
    return table_slot(table, &object, sizeof object);
}

#endif
