/* The only pointer is on the stack of a suspended makecontext coroutine, and
 * that stack came from malloc. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"
#include <ucontext.h>

enum { STACK = 128 * 1024 };
static ucontext_t scheduler, coroutine;

static void body(void)
{
    struct parcel *volatile mine = parcel_new(1);
    for (;;) {
        scrub();
        CHECK(swapcontext(&coroutine, &scheduler) == 0);
        CHECK(parcel_ok(mine, 1));
    }
}

static NOINLINE void hold(void)
{
    CHECK(getcontext(&coroutine) == 0);
    CHECK(coroutine.uc_stack.ss_sp = malloc(STACK));
    coroutine.uc_stack.ss_size = STACK;
    makecontext(&coroutine, body, 0);
    CHECK(swapcontext(&scheduler, &coroutine) == 0);
}

static NOINLINE void verify(void)
{
    CHECK(swapcontext(&scheduler, &coroutine) == 0);
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
