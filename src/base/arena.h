/* Private memory that is handed out in order and given back all at once. Running out abandons the
 * enclosing arena_try, so code on arenas checks no allocation.
 * Context: anywhere, the world stopped included; one thread at a time for each arena. */
#ifndef BILGE_BASE_ARENA_H
#define BILGE_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zero is empty. */
struct arena {
    uintptr_t start;
    size_t used, mapped;
};

/* Runs `work`; false if it was abandoned. Calls nest. */
bool arena_try(void (*work)(void *), void *argument);
_Noreturn void arena_abandon(void);

/* Zeroed, and aligned to 16 bytes. Pages cost nothing until they are touched. */
void *arena_allocate(struct arena *arena, size_t size);
#define ARENA_ARRAY(arena, type, count) ((type *)arena_allocate((arena), sizeof(type) * (count)))

/* For an array that is about to be filled: a large one gets huge pages, which are quicker to fault
 * in and to look up. */
void *arena_allocate_dense(struct arena *arena, size_t size);
#define ARENA_DENSE_ARRAY(arena, type, count)                                                      \
    ((type *)arena_allocate_dense((arena), sizeof(type) * (count)))

/* Lengthens an allocation, which may move. */
void *arena_grow(struct arena *arena, void *old, size_t old_size, size_t size);

void arena_release(struct arena *arena);

#endif
