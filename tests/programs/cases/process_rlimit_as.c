/* The program limits its address space to 1 GiB, and can still allocate, map
 * memory and start a thread. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"
#include <sys/resource.h>

static struct parcel *volatile kept;

static void *worker(void *unused)
{
    kept = parcel_new(1);
    return unused;
}

static NOINLINE void hold(void)
{
    struct rlimit limit = { 1 << 30, 1 << 30 };
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    free(block(4 << 20, 1));
    CHECK(munmap(map_anonymous(64 << 20, MAP_PRIVATE), 64 << 20) == 0);
    join(start(worker));
}

static NOINLINE void verify(void)
{
    CHECK(parcel_ok(kept, 1));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
