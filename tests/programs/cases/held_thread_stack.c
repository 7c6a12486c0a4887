/* The only pointer is a local variable of another thread, which is blocked. One
 * unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static void *holder(void *unused)
{
    struct parcel *volatile mine = parcel_new(1);
    for (;;) {
        scrub();
        rest();
        CHECK(parcel_ok(mine, 1));
    }
    return unused;
}

int main(void)
{
    start(holder);
    await_rest();
    churn_if_asked();
    step();
    lose(DECOY);
    return done();
}
