/* blocked CALL: prints its pid, makes one call that waits, and prints what that returned. A child
 * moves the other end's bytes once the input has ended. A timeout's overrun is printed too. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 4 << 20, TIMEOUT_MS = 3000 };

static unsigned char bytes[SIZE];
static int ends[2];

static void be_the_peer(int receives)
{
    close(ends[0]);
    if (!receives && write(ends[1], bytes, 100) != 100)
        _exit(1);
    while (read(STDIN_FILENO, &(char){ 0 }, 1) > 0)
        continue;
    if (!receives)
        _exit(write(ends[1], bytes + 100, SIZE - 100) < 0);
    static unsigned char copy[SIZE];
    if (recv(ends[1], copy, SIZE, MSG_WAITALL) != SIZE || memcmp(copy, bytes, SIZE) != 0)
        dprintf(STDOUT_FILENO, "the peer got other bytes\n");
    _exit(0);
}

static int with_timeout(int option)
{
    setsockopt(ends[0], SOL_SOCKET, option, &(struct timeval){ TIMEOUT_MS / 1000, 0 },
               sizeof(struct timeval));
    while (option == SO_SNDTIMEO && send(ends[0], bytes, SIZE, MSG_DONTWAIT) > 0)
        continue;
    return ends[0];
}

static long timed_out(int failed)
{
    return failed && errno == EAGAIN ? 0 : -1;
}

static long splice_all(void)
{
    enum { PIPE_SIZE = 1 << 20 };
    int source[2];
    if (pipe(source) != 0 || fcntl(source[1], F_SETPIPE_SZ, PIPE_SIZE) < 0 ||
        write(source[1], bytes, PIPE_SIZE) != PIPE_SIZE)
        return -1;
    long moved = splice(source[0], NULL, ends[0], NULL, SIZE, 0);
    return moved + write(ends[0], bytes + PIPE_SIZE, SIZE - PIPE_SIZE) - SIZE;
}

/* These never wait, so they are repeated until the input has ended. */
static long fill_again_and_again(int device)
{
    long missing = 0;
    while (!missing && poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) == 0)
        missing = SIZE - (device < 0 ? getrandom(bytes, SIZE, 0) : read(device, bytes, SIZE));
    return missing;
}

static long receive_from_mark(void)
{
    enum { MARK = 1000 };
    setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){ MARK }, sizeof(int));
    long got = read(ends[0], bytes, SIZE);
    return got < MARK ? -1 : got + recv(ends[0], bytes + got, SIZE - got, MSG_WAITALL) - SIZE;
}

static long move_messages(int sends)
{
    enum { MESSAGES = 4 };
    struct iovec pieces[MESSAGES];
    struct mmsghdr messages[MESSAGES];
    for (size_t i = 0, at = 0; i < MESSAGES; at += pieces[i++].iov_len) {
        pieces[i] = (struct iovec){ bytes + at, i + 1 == MESSAGES ? SIZE - at
                                                : sends           ? SIZE / MESSAGES
                                                                  : 50 };
        messages[i] = (struct mmsghdr){ { .msg_iov = &pieces[i], .msg_iovlen = 1 } };
    }
    return (sends ? sendmmsg(ends[0], messages, MESSAGES, 0)
                  : recvmmsg(ends[0], messages, MESSAGES, MSG_WAITALL, NULL)) -
           MESSAGES;
}

static long make_call(const char *name)
{
    struct timespec timeout = { TIMEOUT_MS / 1000, 0 };
    struct iovec pieces[] = { { bytes, 10 },
                              { bytes + 10, SIZE / 2 - 10 },
                              { bytes + SIZE / 2, SIZE / 2 } };
    sigset_t none;
    sigemptyset(&none);
#define CALL(label, call)                                                                          \
    if (strcmp(name, label) == 0)                                                                  \
    return call
    CALL("sleep", sleep(TIMEOUT_MS / 1000));
    CALL("nanosleep", nanosleep(&timeout, NULL));
    CALL("poll", poll(NULL, 0, TIMEOUT_MS));
    CALL("select", select(0, NULL, NULL, NULL, &(struct timeval){ timeout.tv_sec, 0 }));
    CALL("epoll_wait", epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, TIMEOUT_MS));
    CALL("sigtimedwait", sigtimedwait(&none, NULL, &timeout) < 0 && errno == EAGAIN ? 0 : -1);
    CALL("read", read(STDIN_FILENO, bytes, 1));
    CALL("write", write(ends[0], bytes, SIZE) - SIZE);
    CALL("writev", writev(ends[0], pieces, 3) - SIZE);
    CALL("sendmsg",
         sendmsg(ends[0], &(struct msghdr){ .msg_iov = pieces, .msg_iovlen = 3 }, 0) - SIZE);
    CALL("recv", recv(ends[0], bytes, SIZE, MSG_WAITALL) - SIZE);
    CALL("recv from mark", receive_from_mark());
    CALL("recvmmsg", move_messages(0));
    CALL("sendmmsg", move_messages(1));
    CALL("splice", splice_all());
    CALL("getrandom", fill_again_and_again(-1));
    CALL("/dev/urandom", fill_again_and_again(open(name, O_RDONLY)));
    CALL("timed read", timed_out(read(with_timeout(SO_RCVTIMEO), bytes, 1) < 0));
    CALL("timed raw read", timed_out(syscall(SYS_read, with_timeout(SO_RCVTIMEO), bytes, 1) < 0));
    CALL("timed getc", timed_out(getc(fdopen(with_timeout(SO_RCVTIMEO), "r")) == EOF));
    CALL("timed send", timed_out(send(with_timeout(SO_SNDTIMEO), bytes, 1, 0) < 0));
    abort();
}

int main(int argc, char **argv)
{
    struct timespec start, end;
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (unsigned char)(i % 251);
    if (argc != 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return 2;
    if (strstr("write writev sendmsg sendmmsg splice recvmmsg recv from mark", argv[1]) &&
        fork() == 0)
        be_the_peer(strncmp(argv[1], "recv", 4) != 0);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    clock_gettime(CLOCK_MONOTONIC, &start);
    long result = make_call(argv[1]);
    clock_gettime(CLOCK_MONOTONIC, &end);
    long waited_ms = (end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000;
    dprintf(STDOUT_FILENO, "%ld %ld\n", result, waited_ms - TIMEOUT_MS);
}
