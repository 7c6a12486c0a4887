/* Asks about the heap before any constructor has run, by the call that its argument names. */
#include "case.h"

#include <malloc.h>

size_t nallocx(size_t size, int flags) __attribute__((weak));
int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size)
    __attribute__((weak));

static void ask(int argc, char **argv)
{
    const char *call = argv[argc - 1];
    if (strcmp(call, "mallinfo2") == 0)
        USE(mallinfo2().arena);
    if (strcmp(call, "malloc_trim") == 0)
        malloc_trim(0);
    if (strcmp(call, "nallocx") == 0)
        USE(nallocx(1, 0));
    if (strcmp(call, "mallctl") == 0)
        mallctl("epoch", NULL, NULL, NULL, 0);
}

static void (*const first)(int, char **) __attribute__((used, section(".preinit_array"))) = ask;

int main(void)
{
    for (int i = 0; i < 100; i++)
        free(block(20000 + (size_t)i * 1000, 1));
    lose(DECOY);
    return done();
}
