/* Mixes an allocator library's own calls, OWN(name), with the standard ones. With LATE, a plugin
 * does; with NEVER, nothing does. */
#include "case.h"

#include <malloc.h>

#ifdef MIMALLOC
#define OWN(name) mi_##name
#define own_size mi_usable_size
#else
#define OWN(name) tc_##name
#define own_size tc_malloc_size
#endif

void mix(void);

#if defined PLUGIN || !(defined LATE || defined NEVER)
void *OWN(malloc)(size_t);
void *OWN(calloc)(size_t, size_t);
void *OWN(realloc)(void *, size_t);
void OWN(free)(void *);
size_t own_size(void *);

void mix(void)
{
    free(OWN(malloc)(40));
    void *memory = block(50, 1);
    CHECK(own_size(memory) >= 50);
    memory = realloc(OWN(realloc)(memory, 5000), 50000);
    CHECK(intact(memory, 50, 1) && malloc_usable_size(memory) >= 50000);
    OWN(free)(memory);
    OWN(free)(memalign(4096, 100));
    OWN(free)(strdup("text"));
    free(realloc(OWN(calloc)(10, 10), 1000));
}
#endif

#ifndef PLUGIN
int main(int argc, char **argv)
{
#if defined LATE
    plugin_call(plugin_open(argc, argv, 0), "mix");
#elif !defined NEVER
    mix();
#endif
    lose(DECOY);
    return done();
}
#endif
