#include "base/arena.h"

#include "base/after_fork.h"
#include "os/memory.h"
#include "os/syscall.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { SLOTS = 16, FIRST_MAPPING = 256 << 10, WORTH_RETURNING = 256 << 10 };

static const size_t slot_size = (OS_PRIVATE_START - OS_ARENAS_START) / SLOTS;
static _Atomic uint32_t taken_slots;

/* The compiler's own jump, since libc's also runs the thread's cancellation handlers. */
static _Thread_local void **escape;

bool arena_try(void (*work)(void *), void *argument)
{
    void *here[5];
    void **volatile outer = escape;
    if (__builtin_setjmp(here)) {
        escape = outer;
        return false;
    }
    escape = here;
    work(argument);
    escape = outer;
    return true;
}

__attribute__((noinline)) void arena_abandon(void)
{
    __builtin_longjmp(escape, 1);
}

static uintptr_t take_slot(void)
{
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        if (!(atomic_fetch_or(&taken_slots, 1U << slot) & 1U << slot))
            return OS_ARENAS_START + slot * slot_size;
    arena_abandon();
}

void *arena_allocate(struct arena *arena, size_t size)
{
    if (!arena->start)
        arena->start = take_slot();
    if (size > slot_size - arena->used)
        arena_abandon();
    size_t used = arena->used + align_up(size, 16);
    if (used > arena->mapped) {
        bool large = used > OS_HUGE_PAGE_SIZE;
        size_t mapped = align_up(used, large ? OS_HUGE_PAGE_SIZE : FIRST_MAPPING);
        if (os_map_at(arena->start + arena->mapped, mapped - arena->mapped) != 0)
            arena_abandon();
        if (large)
            os_prefer_huge_pages(arena->start + arena->mapped, mapped - arena->mapped);
        arena->mapped = mapped;
    }
    void *memory = (void *)(arena->start + arena->used);
    arena->used = used;
    return memory;
}

void *arena_allocate_dense(struct arena *arena, size_t size)
{
    void *memory = arena_allocate(arena, size);
    if (size >= 2 * OS_HUGE_PAGE_SIZE)
        os_prefer_huge_pages(align_down((uintptr_t)memory, OS_PAGE_SIZE), size);
    return memory;
}

void *arena_grow(struct arena *arena, void *old, size_t old_size, size_t size)
{
    if (!old)
        return arena_allocate(arena, size);
    size_t occupied = align_up(old_size, 16);
    if ((uintptr_t)old + occupied == arena->start + arena->used) {
        arena_allocate(arena, size > occupied ? size - occupied : 0);
        return old;
    }
    void *moved = memcpy(arena_allocate(arena, size), old, old_size);
    if (old_size >= WORTH_RETURNING) {
        uintptr_t start = align_up((uintptr_t)old, OS_PAGE_SIZE);
        uintptr_t end = align_down((uintptr_t)old + old_size, OS_PAGE_SIZE);
        os_syscall(SYS_madvise, start, end - start, MADV_DONTNEED);
    }
    return moved;
}

void arena_release(struct arena *arena)
{
    if (!arena->start)
        return;
    os_unmap((void *)arena->start, arena->mapped);
    atomic_fetch_and(&taken_slots, ~(1U << (arena->start - OS_ARENAS_START) / slot_size));
    *arena = (struct arena){ 0 };
}

/* Each module sets its own arenas to zero. */
AFTER_FORK(release_all)
{
    if (atomic_exchange(&taken_slots, 0))
        os_unmap((void *)OS_ARENAS_START, SLOTS * slot_size);
}
