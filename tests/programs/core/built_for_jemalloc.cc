/* Linked with libjemalloc, whose interface and operator new it mixes with malloc and free. */
#include "case.h"

#include <jemalloc/jemalloc.h>
#include <new>

struct alignas(256) Aligned {
    char data[256];
};

static int failures;

static void give_up()
{
    if (++failures == 2)
        std::set_new_handler(nullptr);
}

static NOINLINE void use_operators()
{
    Aligned *volatile aligned = new Aligned[3];
    CHECK((uintptr_t)aligned % alignof(Aligned) == 0);
    delete[] aligned;
    volatile size_t huge = SIZE_MAX / 4;
    CHECK(new (std::nothrow) char[huge] == nullptr);
    std::set_new_handler(give_up);
    try {
        USE(new char[huge]);
        CHECK(0);
    } catch (const std::bad_alloc &) {
        CHECK(failures == 2);
    }
    USE(new char[DECOY]);
}

static NOINLINE void use_interface()
{
    char *p = (char *)mallocx(100, MALLOCX_ALIGN(128) | MALLOCX_ZERO | MALLOCX_TCACHE_NONE);
    CHECK((uintptr_t)p % 128 == 0 && p[99] == 0 &&
          sallocx(p, 0) == nallocx(100, MALLOCX_ALIGN(128)));
    fill(p, 100, 1);
    p = (char *)rallocx(p, 50000, MALLOCX_ZERO);
    CHECK(intact(p, 100, 1) && p[49999] == 0);
    CHECK(xallocx(p, 40000, 0, 0) >= 40000 && intact(p, 100, 1));
    free(p);
    sdallocx(malloc(10), 10, 0);

    void *volatile large = malloc(50 << 20);
    uint64_t epoch = 1;
    size_t allocated = 0, size = sizeof allocated;
    bool yes = true;
    CHECK(mallctl("background_thread", nullptr, nullptr, &yes, sizeof yes) == 0);
    CHECK(mallctl("epoch", nullptr, nullptr, &epoch, sizeof epoch) == 0);
    CHECK(mallctl("stats.allocated", &allocated, &size, nullptr, 0) == 0 && allocated >= 50 << 20);
    dallocx(large, 0);
}

int main()
{
    use_interface();
    use_operators();
    return done();
}
