#include "delivery/inspection_server.h"

#include "os/clock.h"
#include "os/signals.h"
#include "text/text.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* For an inspector that has stalled or died. */
#define REPLY_LIFE (60 * OS_SECOND)

/* The table starts empty, so descriptors get these numbers. */
enum { REQUESTS, REQUESTS_KEPT_OPEN, WAKE_UPS };

_Static_assert((int)REQUESTS == INSPECTION_REQUEST_DESCRIPTOR,
               "inspectors open the pipe by number");

struct reply {
    uint64_t serial;
    uint64_t expiry; /* 0 if the place is free */
};

static void forget(struct reply *replies, size_t place)
{
    os_syscall(SYS_close, INSPECTION_FIRST_REPLY_DESCRIPTOR + place);
    replies[place].expiry = 0;
}

/* A reply that could not be written is posted empty, so that the inspector stops waiting. */
static void post(struct reply *replies, uint64_t serial, const struct bytes *bytes,
                 bool for_root_alone)
{
    size_t oldest = 0;
    for (size_t place = 1; place < INSPECTION_REPLIES; place++)
        if (replies[place].expiry < replies[oldest].expiry)
            oldest = place;
    char name[sizeof INSPECTION_REPLY_NAME + 2 * sizeof serial];
    struct text_buffer text = TEXT_BUFFER(name);
    text_add(&text, INSPECTION_REPLY_NAME);
    text_add_number(&text, serial, 16);
    long file = os_syscall(SYS_memfd_create, name, 0);
    if (!os_write_all(file, bytes->items, bytes->count))
        os_syscall(SYS_ftruncate, file, 0);
    os_syscall(SYS_fchmod, file, for_root_alone ? 0 : S_IRUSR);
    os_syscall(SYS_dup2, file, INSPECTION_FIRST_REPLY_DESCRIPTOR + oldest);
    os_syscall(SYS_close, file);
    replies[oldest] = (struct reply){ serial, os_now() + REPLY_LIFE };
}

static void take_request(const struct inspection_handler *handler, struct reply *replies)
{
    struct inspection_request request = { 0 };
    if (os_syscall(SYS_read, REQUESTS, &request, sizeof request) != sizeof request ||
        request.magic != INSPECTION_MAGIC)
        return;
    if (request.order == INSPECTION_FORGET_REPLY) {
        for (size_t place = 0; place < INSPECTION_REPLIES; place++)
            if (replies[place].serial == request.serial)
                forget(replies, place);
        return;
    }
    const struct bytes *reply = handler->serve(&request);
    if (reply) {
        post(replies, request.serial, reply, handler->for_root_alone);
        handler->release();
    }
}

void inspection_server_run(const struct inspection_handler *handler)
{
    const os_signal_set wake_up = OS_SIGNAL_BIT(INSPECTION_SIGNAL);
    struct reply replies[INSPECTION_REPLIES] = { 0 };
    int ends[2];
    if (os_syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) != 0 ||
        os_syscall(SYS_pipe2, ends, O_NONBLOCK) != 0 ||
        os_syscall(SYS_signalfd4, -1, &wake_up, sizeof wake_up, SFD_NONBLOCK) != WAKE_UPS)
        return;
    if (handler->for_root_alone)
        os_syscall(SYS_fchmod, REQUESTS, 0);
    os_syscall(SYS_prctl, PR_SET_NAME, INSPECTION_THREAD);

    while (!handler->should_stop()) {
        struct pollfd ready[] = { { REQUESTS, POLLIN, 0 }, { WAKE_UPS, POLLIN, 0 } };
        struct signalfd_siginfo ignored;
        os_syscall(SYS_poll, ready, 2, OS_SECOND / OS_MILLISECOND);
        if (ready[0].revents)
            take_request(handler, replies);
        if (ready[1].revents)
            os_syscall(SYS_read, WAKE_UPS, &ignored, sizeof ignored);
        for (size_t place = 0; place < INSPECTION_REPLIES; place++)
            if (replies[place].expiry && replies[place].expiry < os_now())
                forget(replies, place);
    }
}

void inspection_server_wake(uint32_t tid)
{
    if (tid)
        os_syscall(SYS_tgkill, os_syscall(SYS_getpid), tid, INSPECTION_SIGNAL);
}
