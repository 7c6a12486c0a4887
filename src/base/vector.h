/* Growing arrays on an arena: `struct numbers VECTOR_OF(int);`, set up as `{ .arena = arena }`.
 * The macros evaluate the vector more than once. Context: inside arena_try. */
#ifndef BILGE_BASE_VECTOR_H
#define BILGE_BASE_VECTOR_H

#include "base/arena.h"

#include <string.h>

#define VECTOR_OF(type)                                                                            \
    {                                                                                              \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
        struct arena *arena;                                                                       \
    }

struct bytes VECTOR_OF(char);
struct indexes VECTOR_OF(uint32_t);
struct words VECTOR_OF(uintptr_t);

void *vector_grow(struct arena *arena, void *items, size_t *capacity, size_t wanted,
                  size_t item_size);

/* Makes room for `more` items after the last. */
#define vector_reserve(vector, more)                                                               \
    (__builtin_expect((vector)->count + (more) > (vector)->capacity, 0)                            \
         ? (void)((vector)->items =                                                                \
                      vector_grow((vector)->arena, (vector)->items, &(vector)->capacity,           \
                                  (vector)->count + (more), sizeof *(vector)->items))              \
         : (void)0)

#define vector_push(vector, ...)                                                                   \
    (vector_reserve(vector, 1), (void)((vector)->items[(vector)->count] = (__VA_ARGS__)),          \
     (void)(vector)->count++)

#define vector_append(vector, source, more)                                                        \
    do {                                                                                           \
        size_t more_ = (more);                                                                     \
        vector_reserve(vector, more_);                                                             \
        if (more_ > 0)                                                                             \
            memcpy((vector)->items + (vector)->count, (source), more_ * sizeof *(vector)->items);  \
        (vector)->count += more_;                                                                  \
    } while (0)

/* Replaces `vector` by a copy of `source` on another arena. */
#define vector_copy(vector, source, to_arena)                                                      \
    do {                                                                                           \
        *(vector) = (__typeof__(*(vector))){ .arena = (to_arena) };                                \
        vector_append(vector, (source)->items, (source)->count);                                   \
    } while (0)

#define vector_last(vector) ((vector)->items[(vector)->count - 1])

#define vector_each(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) != (vector)->items + (vector)->count; (item)++)

#endif
