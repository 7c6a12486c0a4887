/* Memory that is released all at once, and tables kept in it. Running out ends the program. */
#ifndef BILGE_REPORT_ARENA_H
#define BILGE_REPORT_ARENA_H

#include <stddef.h>

struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);

/* Zeroed. */
void *arena_allocate(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_allocate((arena), (count), sizeof(type)))

/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns `items`, or a copy of it, with room for one more than `count`. The array must have grown
 * by this function alone. */
void *arena_make_room(struct arena *arena, void *items, size_t count, size_t size);

/* Yields the new, zeroed, last item: ARENA_APPEND(arena, items, count) = value. */
#define ARENA_APPEND(arena, items, count)                                                          \
    (*((items) = arena_make_room((arena), (items), (count), sizeof(__typeof__(*(items)))),         \
       &(items)[(count)++]))

/* Maps runs of bytes to pointers. */
struct table;

struct table *table_new(struct arena *arena);

/* Where the key's value is kept, which holds NULL for a new key. The place never moves. */
void **table_slot(struct table *table, const void *key, size_t size);

/* The same, where the key is an address. */
static inline void **table_slot_of(struct table *table, const void *object)
{
    return table_slot(table, &object, sizeof object);
}

#endif
