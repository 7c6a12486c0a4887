/* A thread with a stack of PTHREAD_STACK_MIN bytes uses 2 KB of it, allocates,
 * and waits. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"
#include <limits.h>

static void *holder(void *unused)
{
    char locals[2048];
    fill(locals, sizeof locals, 2);
    struct parcel *volatile mine = parcel_new(1);
    for (;;) {
        rest();
        CHECK(parcel_ok(mine, 1) && intact(locals, sizeof locals, 2));
    }
    return unused;
}

int main(void)
{
    pthread_attr_t attr;
    pthread_t t;
    CHECK(pthread_attr_init(&attr) == 0);
    CHECK(pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&t, &attr, holder, NULL) == 0);
    await_rest();
    churn_if_asked();
    step();
    lose(DECOY);
    return done();
}
