/* Has a malloc of its own, and frees by size wherever that is on offer, as some libraries do. */
#include "case.h"

void sdallocx(void *pointer, size_t size, int flags) __attribute__((weak));
void free_sized(void *pointer, size_t size) __attribute__((weak));

static _Alignas(16) char pool[1 << 20];
static size_t used;
static void *volatile last_freed;

void *malloc(size_t size)
{
    used += (size + 15) / 16 * 16;
    return pool + sizeof pool - used;
}

void free(void *pointer)
{
    last_freed = pointer;
}

int main(void)
{
    void *first = malloc(10), *second = malloc(10);
    sdallocx ? sdallocx(first, 10, 0) : free(first);
    CHECK(last_freed == first);
    free_sized ? free_sized(second, 10) : free(second);
    CHECK(last_freed == second);
    return done();
}
