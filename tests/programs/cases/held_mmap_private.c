/* The only pointer is in an arena that the program mapped itself, private and
 * anonymous. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static void **arena;

static NOINLINE void hold(void)
{
    arena = map_anonymous(1 << 20, MAP_PRIVATE);
    arena[100000] = parcel_new(1);
}

static NOINLINE void verify(void)
{
    CHECK(parcel_ok(arena[100000], 1));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
