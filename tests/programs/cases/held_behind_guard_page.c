/* A live heap block starts with a PROT_NONE guard page, and the only pointer is
 * stored after it. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static void **volatile guarded;

static NOINLINE void hold(void)
{
    void *p;
    CHECK(posix_memalign(&p, 4096, 16384) == 0);
    guarded = memset(p, 0, 16384);
    guarded[1000] = parcel_new(1);
    CHECK(mprotect(p, 4096, PROT_NONE) == 0);
}

static NOINLINE void verify(void)
{
    CHECK(parcel_ok(guarded[1000], 1));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
