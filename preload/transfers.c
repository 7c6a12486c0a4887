/* Parked calls, as in blocking.c, that a signal ends with a short count instead of EINTR. If the
 * signal was an inspector's, the rest is moved here. */
#include "interpose.h"
#include "os/syscall.h"
#include "parked.h"
#include "resources/descriptors.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

typedef long transfer(long descriptor, long buffer, long size, long flags);

static long write_piece(long descriptor, long buffer, long size, long flags)
{
    (void)flags;
    return CALL_PARKED("write", descriptor, buffer, size, 0, 0, 0);
}

static long send_piece(long descriptor, long buffer, long size, long flags)
{
    return CALL_PARKED("send", descriptor, buffer, size, flags, 0, 0);
}

static long receive_piece(long descriptor, long buffer, long size, long flags)
{
    return CALL_PARKED("recv", descriptor, buffer, size, flags, 0, 0);
}

static long read_piece(long descriptor, long buffer, long size, long flags)
{
    (void)flags;
    return CALL_PARKED("read", descriptor, buffer, size, 0, 0, 0);
}

static int socket_option(long descriptor, int name)
{
    int value = 0;
    os_syscall(SYS_getsockopt, descriptor, SOL_SOCKET, name, &value, &(socklen_t){ sizeof value });
    return value;
}

/* How many bytes a read waits for, if that many are asked for. A datagram is whole, however short.
 */
static long least_read(long descriptor, long flags)
{
    enum { KERNEL_LOG = 11 };
    struct stat status = { 0 };
    struct termios terminal = { 0 };
    os_syscall(SYS_fstat, descriptor, &status);
    if (S_ISSOCK(status.st_mode) && socket_option(descriptor, SO_TYPE) == SOCK_STREAM &&
        !(flags & MSG_PEEK))
        return flags & MSG_WAITALL ? LONG_MAX : socket_option(descriptor, SO_RCVLOWAT);
    if (!S_ISCHR(status.st_mode))
        return 0;
    if (major(status.st_rdev) == MEM_MAJOR) /* /dev/zero, /dev/urandom and their like */
        return minor(status.st_rdev) == KERNEL_LOG ? 0 : LONG_MAX;
    os_syscall(SYS_ioctl, descriptor, TCGETS, &terminal);
    return terminal.c_lflag & ICANON || terminal.c_cc[VTIME] ? 0 : terminal.c_cc[VMIN];
}

static long random_piece(long unused, long buffer, long size, long flags)
{
    (void)unused;
    return CALL_PARKED("getrandom", buffer, size, flags, 0, 0, 0);
}

/* Whatever would have ended the whole call short ends this. */
static __attribute__((cold)) long finish(transfer *move, long descriptor,
                                         const struct iovec *pieces, size_t count, long flags,
                                         long done)
{
    int saved_errno = errno;
    long goal =
        move == read_piece || move == receive_piece ? least_read(descriptor, flags) : LONG_MAX;
    for (long end = 0; count > 0 && done >= end; pieces++, count--) {
        long start = end;
        end += (long)pieces->iov_len;
        long left = (end < goal ? end : goal) - done;
        long moved =
            left > 0 ? move(descriptor, (long)pieces->iov_base + done - start, left, flags) : 0;
        done += moved > 0 ? moved : 0;
    }
    errno = saved_errno;
    return done;
}

static __attribute__((cold)) long finish_buffer(transfer *move, long descriptor, long buffer,
                                                long size, long flags, long done)
{
    return finish(move, descriptor, &(struct iovec){ (void *)buffer, (size_t)size }, 1, flags,
                  done);
}

static __attribute__((cold)) long finish_message(transfer *move, long descriptor, long message,
                                                 long flags, long done)
{
    const struct msghdr *header = (const struct msghdr *)message;
    return finish(move, descriptor, header->msg_iov, header->msg_iovlen, flags, done);
}

static __attribute__((cold)) long finish_file(long to, long from, long offset, long size, long done)
{
    int saved_errno = errno;
    long moved = done < size ? CALL_PARKED("sendfile", to, from, offset, size - done, 0, 0) : 0;
    errno = saved_errno;
    return moved > 0 ? done + moved : done;
}

#define TRANSFER(name, count, rest) TRANSFER_AND(name, count, rest, done)
#define TRANSFER_AND(name, count, rest, result)                                                    \
    long transfer_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);           \
    EXPORT long transfer_##name(long a, long b, long c, long d, long e, long f)                    \
    {                                                                                              \
        safepoint_call_was_cut = false;                                                            \
        long done = CALL_PARKED(#name, a, b, c, (count) > 3 ? d : 0, (count) > 4 ? e : 0,          \
                                (count) > 5 ? f : 0);                                              \
        done = __builtin_expect(safepoint_call_was_cut, 0) && done > 0 ? (rest) : done;            \
        return (result);                                                                           \
    }

/* clang-format off */
TRANSFER(read, 3, finish_buffer(read_piece, a, b, c, 0, done))
TRANSFER(__read_chk, 4, finish_buffer(read_piece, a, b, c, 0, done))
TRANSFER(readv, 3, finish(read_piece, a, (const struct iovec *)b, (unsigned)c, 0, done))
TRANSFER(getrandom, 3, finish_buffer(random_piece, 0, a, b, c, done))
TRANSFER(write, 3, finish_buffer(write_piece, a, b, c, 0, done))
TRANSFER(writev, 3, finish(write_piece, a, (const struct iovec *)b, (unsigned)c, 0, done))
TRANSFER(send, 4, finish_buffer(send_piece, a, b, c, d, done))
TRANSFER(sendto, 6, finish_buffer(send_piece, a, b, c, d, done))
TRANSFER(sendmsg, 3, finish_message(send_piece, a, b, c, done))
TRANSFER(sendfile, 4, finish_file(a, b, c, d, done))
TRANSFER(sendfile64, 4, finish_file(a, b, c, d, done))
TRANSFER(recv, 4, finish_buffer(receive_piece, a, b, c, d, done))
TRANSFER(__recv_chk, 5, finish_buffer(receive_piece, a, b, c, e, done))
TRANSFER(recvfrom, 6, finish_buffer(receive_piece, a, b, c, d, done))
TRANSFER_AND(recvmsg, 3, finish_message(receive_piece, a, b, c, done),
             WITH_ORIGIN(RECORD_BY_recvmsg, descriptors_note_received, done, (struct msghdr *)b))

long checked_recvfrom(long socket, long buffer, size_t size, size_t room, long flags,
                      long address, long address_size) __asm__("__recvfrom_chk");
/* clang-format on */

/* The only one with a seventh argument. */
EXPORT long checked_recvfrom(long socket, long buffer, size_t size, size_t room, long flags,
                             long address, long address_size)
{
    if (size > room)
        NEXT_NAMED(void (*)(void), "__chk_fail")();
    return transfer_recvfrom(socket, buffer, (long)size, flags, address, address_size);
}

static int send_messages(int socket, struct mmsghdr *messages, unsigned most, int flags)
{
    return (int)CALL_PARKED("sendmmsg", socket, (long)messages, most, flags, 0, 0);
}

EXPORT int sendmmsg(int socket, struct mmsghdr *messages, unsigned most, int flags)
{
    safepoint_call_was_cut = false;
    int count = send_messages(socket, messages, most, flags);
    if (!safepoint_call_was_cut || count <= 0)
        return count;
    /* On a stream, the last one may have been sent in part. */
    struct mmsghdr *last = &messages[count - 1];
    size_t whole = 0;
    for (size_t i = 0; i < last->msg_hdr.msg_iovlen; i++)
        whole += last->msg_hdr.msg_iov[i].iov_len;
    last->msg_len =
        (unsigned)finish_message(send_piece, socket, (long)&last->msg_hdr, flags, last->msg_len);
    int saved_errno = errno;
    int more = last->msg_len == whole && (unsigned)count < most
                   ? send_messages(socket, messages + count, most - (unsigned)count, flags)
                   : 0;
    errno = saved_errno;
    return more > 0 ? count + more : count;
}

static int receive_messages(int socket, struct mmsghdr *messages, unsigned most, int flags,
                            struct timespec *timeout)
{
    return (int)CALL_PARKED("recvmmsg", socket, (long)messages, most, flags, (long)timeout, 0);
}

EXPORT int recvmmsg(int socket, struct mmsghdr *messages, unsigned most, int flags,
                    struct timespec *timeout)
{
    safepoint_call_was_cut = false;
    int count = receive_messages(socket, messages, most, flags, timeout);
    if (safepoint_call_was_cut && count > 0 && (unsigned)count < most &&
        !(flags & (MSG_WAITFORONE | MSG_DONTWAIT))) {
        socket_option(socket, SO_ERROR); /* the kernel may have kept the EINTR for the next call */
        int saved_errno = errno;
        int more =
            receive_messages(socket, messages + count, most - (unsigned)count, flags, timeout);
        count += more > 0 ? more : 0;
        errno = saved_errno;
    }
    for (int i = 0; i < count; i++)
        WITH_ORIGIN(RECORD_BY_recvmmsg, descriptors_note_received, 0, &messages[i].msg_hdr);
    return count;
}

static long splice_parked(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t size,
                          unsigned flags)
{
    thread_self();
    thread_note_splice(true);
    long moved =
        CALL_PARKED("splice", from, (long)from_offset, to, (long)to_offset, (long)size, flags);
    thread_note_splice(false);
    return moved;
}

/* Out of a pipe, it moves all that the pipe holds and waits for no more. */
EXPORT ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t size,
                      unsigned flags)
{
    safepoint_call_was_cut = false;
    long done = splice_parked(from, from_offset, to, to_offset, size, flags);
    if (!safepoint_call_was_cut || done <= 0 || os_syscall(SYS_fcntl, from, F_GETPIPE_SZ) < 0)
        return done;
    int saved_errno = errno;
    long moved =
        splice_parked(from, NULL, to, to_offset, size - (size_t)done, flags | SPLICE_F_NONBLOCK);
    errno = saved_errno;
    return moved > 0 ? done + moved : done;
}

EXPORT int setsockopt(int socket, int level, int option, const void *value, socklen_t size)
{
    socket_timeouts_note_option(level, option);
    return REAL(setsockopt)(socket, level, option, value, size);
}
