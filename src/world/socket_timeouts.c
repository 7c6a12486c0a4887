#include "world/socket_timeouts.h"

#include "os/clock.h"
#include "os/symbols.h"
#include "world/interruption.h"
#include "world/safepoint.h"

#include <sys/socket.h>
#include <sys/time.h>

_Atomic bool socket_timeouts_are_used;

static _Thread_local uint64_t call_began; /* zero if it began before any was used */
static safepoint_function *libcs_stream_read;

void socket_timeouts_read_clock(void)
{
    call_began = interruption_now();
}

static long read_stream(long stream, long buffer, long size)
{
    socket_timeouts_read_clock();
    return safepoint_call_parked(true, libcs_stream_read, stream, buffer, size, 0, 0, 0);
}

/* stdio passes the interposers by, but reads through a table of methods. */
static void time_streams(void)
{
    libcs_stream_read = next_symbol("_IO_file_read");
    symbol_replace_pointer(symbol_in(symbols_libc(), "_IO_file_jumps"), libcs_stream_read,
                           read_stream);
    symbol_replace_pointer(symbol_in(symbols_libc(), "_IO_wfile_jumps"), libcs_stream_read,
                           read_stream);
}

void socket_timeouts_note_option(int level, int option)
{
    if (level == SOL_SOCKET && (option == SO_RCVTIMEO || option == SO_SNDTIMEO) &&
        !atomic_exchange(&socket_timeouts_are_used, true))
        time_streams();
}

static bool find_deadline(long socket, short events, struct socket_wait *wait)
{
    struct timeval timeout = { 0 };
    os_syscall(SYS_getsockopt, socket, SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO,
               &timeout, &(socklen_t){ sizeof timeout });
    wait->poll = (struct pollfd){ (int)socket, events, 0 };
    wait->deadline =
        call_began + (uint64_t)timeout.tv_sec * OS_SECOND + (uint64_t)timeout.tv_usec * 1000;
    return call_began && timerisset(&timeout) && timeout.tv_sec < INT32_MAX;
}

bool socket_timeouts_find_wait(const struct os_interrupted_call *call, struct socket_wait *wait)
{
    wait->result_when_late = call->number == SYS_connect ? -EINPROGRESS : -EAGAIN;
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return find_deadline(call->arguments[0], POLLIN, wait);
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_connect:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
        return find_deadline(call->arguments[0], POLLOUT, wait);
    case SYS_splice:
        return find_deadline(call->arguments[0], POLLIN, wait) ||
               find_deadline(call->arguments[2], POLLOUT, wait);
    default:
        return false;
    }
}
