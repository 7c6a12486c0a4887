/* The only pointer is the data.ptr of an epoll registration, which epoll_wait
 * hands back. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

static int poller;

static NOINLINE void hold(void)
{
    struct epoll_event event = { .events = EPOLLIN, .data.ptr = parcel_new(1) };
    poller = epoll_create1(0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
}

static NOINLINE void verify(void)
{
    struct epoll_event event;
    CHECK(epoll_wait(poller, &event, 1, 0) == 1 && parcel_ok(event.data.ptr, 1));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
