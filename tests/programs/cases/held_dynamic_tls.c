/* The only pointers are in the thread-local storage of a library loaded with
 * dlopen, in two threads. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * plugin: yes
 * churn: also
 */
#include "case.h"

#ifdef PLUGIN

/* Too big for the loader's spare static TLS. */
static __thread void *volatile slots[1024];

void hold(void)
{
    slots[1000] = parcel_new(1);
}
void verify(void)
{
    CHECK(parcel_ok(slots[1000], 1));
}

#else

static void *lib;

static void *holder(void *unused)
{
    plugin_call(lib, "hold");
    for (;;) {
        scrub();
        rest();
        plugin_call(lib, "verify");
    }
    return unused;
}

int main(int argc, char **argv)
{
    lib = plugin_open(argc, argv, 0);
    start(holder);
    await_rest();
    plugin_call(lib, "hold");
    churn_if_asked();
    step();
    plugin_call(lib, "verify");
    lose(DECOY);
    return done();
}

#endif
