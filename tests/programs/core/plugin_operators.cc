/* As a C program: uses each plugin in turn, and closes it. As a plugin: allocates with new, which
 * with OWN is one of its own. */
#include "case.h"

#ifndef __cplusplus
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = plugin_open(2, argv + i - 1, 0);
        plugin_call(plugin, "use_new");
        CHECK(dlclose(plugin) == 0);
        /* No later plugin may take its place. */
        USE(map_anonymous(1 << 14, MAP_PRIVATE));
    }
    lose(DECOY);
    return done();
}
#elif defined OWN
void *operator new(size_t size)
{
    return malloc(size);
}

void operator delete(void *pointer, size_t) noexcept
{
    free(pointer);
}
#endif

#ifdef __cplusplus
extern "C" void use_new()
{
    long *volatile number = new long;
    delete number;
}
#endif
