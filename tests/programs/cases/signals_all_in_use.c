/* The program handles SIGUSR1, SIGUSR2, SIGPWR, SIGXCPU, SIGURG and every
 * real-time signal, and each handler must run exactly as often as it is
 * signalled. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static volatile sig_atomic_t seen[NSIG];

static void count(int sig)
{
    seen[sig]++;
}

static int in_use(int sig)
{
    return sig == SIGUSR1 || sig == SIGUSR2 || sig == SIGPWR || sig == SIGXCPU || sig == SIGURG ||
           sig >= SIGRTMIN;
}

static void raise_each(int round)
{
    for (int sig = 1; sig <= SIGRTMAX; sig++)
        if (in_use(sig))
            CHECK(raise(sig) == 0 && seen[sig] == round);
}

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
    struct sigaction act = { .sa_handler = count };
    for (int sig = 1; sig <= SIGRTMAX; sig++)
        if (in_use(sig))
            CHECK(sigaction(sig, &act, NULL) == 0);
    start(holder);
    await_rest();
    raise_each(1);
    churn_if_asked();
    raise_each(2);
    step();
    lose(DECOY);
    return done();
}
