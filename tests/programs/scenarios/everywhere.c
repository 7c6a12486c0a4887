/* Holds a block in each kind of root at once, over a heap that is worth a snapshot. Only its first
 * thread makes system calls that matter. */
#include "scenario.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { PAGE = 4096, BALLAST = 2000 };

static void *volatile ballast[BALLAST];
static void **shared, **not_forked, **protected;
static int pipe_ends[2], stream_ends[2], datagram_ends[2], poller;
static timer_t timer;
static sigset_t timer_signal;
static volatile int spinning;

static void *volatile handed_over;

static void *spin(void *unused)
{
    void *volatile memory = handed_over;
    handed_over = NULL;
    for (spinning = 1; spinning;)
        continue;
    handed_over = memory;
    return unused;
}

static NOINLINE pthread_t start_spinning(void)
{
    handed_over = keepsake();
    return start(spin);
}

static NOINLINE void send_two(const int ends[2])
{
    for (int i = 0; i < 2; i++) {
        void *memory = keepsake();
        CHECK(write(ends[1], &memory, sizeof memory) == sizeof memory);
    }
}

static void receive_two(const int ends[2])
{
    for (int i = 0; i < 2; i++) {
        void *memory;
        CHECK(read(ends[0], &memory, sizeof memory) == sizeof memory);
        check_keepsake(memory);
    }
}

static void **map_with_keepsake(int flags)
{
    void **memory = map_anonymous(PAGE, flags);
    *memory = keepsake();
    return memory;
}

static NOINLINE void hide(void)
{
    for (int i = 0; i < BALLAST; i++)
        ballast[i] = keepsake();
    shared = map_with_keepsake(MAP_SHARED);
    CHECK(madvise(not_forked = map_with_keepsake(MAP_PRIVATE), PAGE, MADV_DONTFORK) == 0);
    CHECK(mprotect(protected = map_with_keepsake(MAP_PRIVATE), PAGE, PROT_NONE) == 0);
    CHECK(pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, stream_ends) == 0 &&
          socketpair(AF_UNIX, SOCK_DGRAM, 0, datagram_ends) == 0);
    send_two(pipe_ends);
    send_two(stream_ends);
    send_two(datagram_ends);
    poller = epoll_create1(0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0),
                    &(struct epoll_event){ EPOLLIN, { keepsake() } }) == 0);
    struct sigevent event = { .sigev_signo = SIGRTMIN, .sigev_value.sival_ptr = keepsake() };
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
}

static NOINLINE void verify(void)
{
    for (int i = 0; i < BALLAST; i++) {
        check_keepsake(ballast[i]);
        ballast[i] = NULL;
    }
    CHECK(mprotect(protected, PAGE, PROT_READ) == 0);
    check_keepsake(*shared);
    check_keepsake(*not_forked);
    check_keepsake(*protected);
    receive_two(pipe_ends);
    receive_two(stream_ends);
    receive_two(datagram_ends);
    struct epoll_event event;
    CHECK(epoll_wait(poller, &event, 1, 0) == 1);
    check_keepsake(event.data.ptr);

    siginfo_t info;
    CHECK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL) == 0);
    CHECK(sigwaitinfo(&timer_signal, &info) == SIGRTMIN);
    check_keepsake(info.si_value.sival_ptr);
}

SCENARIO(everywhere)
{
    sigaddset(&timer_signal, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &timer_signal, NULL);
    pthread_t thread = start_spinning();
    while (!spinning)
        nap(1);
    hide();
    waste();
    verify();
    spinning = 0;
    join(thread);
    check_keepsake(handed_over);
}
