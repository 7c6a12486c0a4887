/* A thread waits inside a handler on an alternate signal stack, with one
 * pointer there and another on the interrupted stack. One unrelated block is
 * lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

enum { STACK = 128 * 1024 };
static void *volatile handed;

static void handler(int sig UNUSED)
{
    void *volatile inner = handed;
    handed = NULL;
    scrub();
    rest();
    CHECK(parcel_ok(inner, 2));
    handed = inner;
}

static void *holder(void *unused)
{
    stack_t alt = { .ss_sp = map_anonymous(STACK, MAP_PRIVATE), .ss_size = STACK };
    struct sigaction act = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
    CHECK(sigaltstack(&alt, NULL) == 0 && sigaction(SIGUSR1, &act, NULL) == 0);
    struct parcel *volatile outer = parcel_new(1);
    handed = parcel_new(2);
    for (;;) {
        scrub();
        raise(SIGUSR1);
        CHECK(parcel_ok(outer, 1));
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
