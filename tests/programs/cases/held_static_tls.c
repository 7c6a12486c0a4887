/* The only pointers are in a thread-local variable, one in the main thread and
 * one in a second thread. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static __thread struct parcel *volatile mine;

static void *holder(void *unused)
{
    mine = parcel_new(2);
    for (;;) {
        scrub();
        rest();
        CHECK(parcel_ok(mine, 2));
    }
    return unused;
}

int main(void)
{
    start(holder);
    await_rest();
    mine = parcel_new(1);
    churn_if_asked();
    step();
    CHECK(parcel_ok(mine, 1));
    lose(DECOY);
    return done();
}
