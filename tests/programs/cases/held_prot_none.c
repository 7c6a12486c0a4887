/* The only pointer is in a mapped page that the program keeps PROT_NONE between
 * uses. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static void **vault;

static NOINLINE void hold(void)
{
    vault = map_anonymous(4096, MAP_PRIVATE);
    vault[7] = parcel_new(1);
    CHECK(mprotect(vault, 4096, PROT_NONE) == 0);
}

static NOINLINE void verify(void)
{
    CHECK(mprotect(vault, 4096, PROT_READ) == 0);
    CHECK(parcel_ok(vault[7], 1));
    CHECK(mprotect(vault, 4096, PROT_NONE) == 0);
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
