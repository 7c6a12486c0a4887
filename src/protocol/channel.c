#include "protocol/channel.h"

#include "os/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

unsigned channel_address(const char *name, bool abstract, struct sockaddr_un *address)
{
    size_t length = strlen(name);
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if (length >= sizeof address->sun_path)
        return 0;
    memcpy(address->sun_path + abstract, name, length);
    return (unsigned)(offsetof(struct sockaddr_un, sun_path) + length + 1);
}

/* Anyone can take the name of a launcher that has gone. In a new user namespace the launcher's user
 * has another number, which is then the process's own. */
static bool is_trusted(long connection, uint64_t uid)
{
    struct ucred peer = { 0 };
    socklen_t size = sizeof peer;
    return os_syscall(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == uid || peer.uid == os_syscall(SYS_geteuid));
}

static int connect_to(const char *name, bool abstract, uint64_t uid, uint64_t patience_ns)
{
    struct sockaddr_un address;
    unsigned length = channel_address(name, abstract, &address);
    long connection = os_syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0)
        return -1;

    /* A full backlog cannot be polled for. */
    const uint64_t nap_ns = 10 * OS_MILLISECOND;
    long result;
    for (uint64_t waited = 0;
         (result = os_syscall(SYS_connect, connection, &address, length)) == -EAGAIN &&
         waited < patience_ns;
         waited += nap_ns) {
        struct timespec nap = os_timespec(nap_ns);
        os_syscall(SYS_nanosleep, &nap);
    }
    if (result == 0 && is_trusted(connection, uid))
        return (int)connection;
    os_syscall(SYS_close, connection);
    return -1;
}

int channel_connect(const char *name, uint64_t uid, uint64_t patience_ns)
{
    int connection = connect_to(name, true, uid, patience_ns);
    return connection >= 0 ? connection : connect_to(name, false, uid, 0);
}

static bool transfer(int connection, short direction, uintptr_t at, size_t size,
                     uint64_t patience_ns)
{
    struct timespec left = os_timespec(patience_ns);
    while (size > 0) {
        long done = os_syscall(direction == POLLOUT ? SYS_sendto : SYS_recvfrom, connection, at,
                               size, MSG_NOSIGNAL | MSG_DONTWAIT);
        struct pollfd ready = { .fd = connection, .events = direction };
        if (done > 0) {
            at += (size_t)done;
            size -= (size_t)done;
            left = os_timespec(patience_ns);
        } else if (done != -EAGAIN) {
            return false;
        } else {
            long waited = os_syscall(SYS_ppoll, &ready, 1, &left);
            if (waited <= 0 && waited != -EINTR)
                return false;
        }
    }
    return true;
}

bool channel_write(int connection, const void *bytes, size_t size, uint64_t patience_ns)
{
    return transfer(connection, POLLOUT, (uintptr_t)bytes, size, patience_ns);
}

bool channel_read(int connection, void *bytes, size_t size, uint64_t patience_ns)
{
    return transfer(connection, POLLIN, (uintptr_t)bytes, size, patience_ns);
}
