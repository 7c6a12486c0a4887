/* Threads block every signal, one through libc and one by the raw system call,
 * while holding data on their stacks. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"
#include <sys/syscall.h>

static pthread_barrier_t all_three;

static void hold_forever(void)
{
    struct parcel *volatile mine = parcel_new(1);
    scrub();
    rest();
    CHECK(parcel_ok(mine, 1));
    scrub();
    pthread_barrier_wait(&all_three);
    for (;;)
        pause();
}

static void *by_libc(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    hold_forever();
    return unused;
}

static void *by_system_call(void *unused)
{
    uint64_t all = ~0ULL;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all) == 0);
    hold_forever();
    return unused;
}

int main(void)
{
    CHECK(pthread_barrier_init(&all_three, NULL, 3) == 0);
    start(by_libc);
    await_rest();
    start(by_system_call);
    await_rest();
    churn_if_asked();
    resume();
    resume();
    pthread_barrier_wait(&all_three);
    lose(DECOY);
    return done();
}
