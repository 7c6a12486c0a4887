/* Pointers that only the kernel holds: epoll data, timer values, and bytes on their way through the
 * program's own pipes and sockets. Looking must change nothing that the program could notice. */
#include "base/scan.h"
#include "os/procfs.h"
#include "os/syscall.h"
#include "roots/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

enum { SPARE_DESCRIPTORS = 4, DATAGRAM_BUFFER = 256 << 10, NO_OFFSET = -1, UNKNOWN_OFFSET = -2 };

static const char hidden_channel[] = "data waits in a pipe or socket of the program's own that "
                                     "bilge cannot read without disturbing it";

struct peeking {
    struct roots *roots;
    struct bytes buffer;
};

static char *buffer_of(struct peeking *peeking, size_t size)
{
    vector_reserve(&peeking->buffer, size);
    return peeking->buffer.items;
}

/* Or -errno. Some kinds of descriptor have no answer, and hold nothing. */
static long waiting_bytes(uint32_t descriptor)
{
    int waiting = 0;
    long error = os_syscall(SYS_ioctl, descriptor, FIONREAD, &waiting);
    if (error == -EBADF || error == -EINVAL || error == -ENOTTY || error == -EOPNOTSUPP)
        return 0;
    return error ? error : waiting;
}

/* Unlike the other ways to ask, this takes no lock. A writing end has nothing to read. */
static bool pipe_may_hold_data(uint32_t descriptor)
{
    struct pollfd ready = { (int)descriptor, POLLIN, 0 };
    return os_syscall(SYS_poll, &ready, 1, 0) < 0 || ready.revents & POLLIN;
}

/* It keeps its pipe locked while it waits, perhaps for a thread that is stopped. */
static bool any_thread_splices(const struct world *world)
{
    vector_each(stopped, &world->threads)
        if (stopped->thread->splices && stopped->parking.arguments)
            return true;
    return false;
}

static bool peek_pipe(struct peeking *peeking, uint32_t descriptor)
{
    if (!pipe_may_hold_data(descriptor))
        return true;
    if (any_thread_splices(peeking->roots->world))
        return false;
    long waiting = waiting_bytes(descriptor);
    if (waiting <= 0)
        return waiting == 0;
    long flags = os_syscall(SYS_fcntl, descriptor, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) == O_WRONLY)
        return true;
    long size = os_syscall(SYS_fcntl, descriptor, F_GETPIPE_SZ);
    if (size < 0)
        return false;
    size_t capacity = (size_t)size, got = 0;
    char *buffer = buffer_of(peeking, capacity);
    int ends[2] = { -1, -1 };
    if (os_syscall(SYS_pipe2, ends, O_NONBLOCK) != 0)
        return false;
    bool fits = os_syscall(SYS_fcntl, ends[1], F_SETPIPE_SZ, capacity) > 0;
    long copied = os_syscall(SYS_tee, descriptor, ends[1], capacity, SPLICE_F_NONBLOCK);
    /* A pipe in packet mode gives one packet to each read. */
    for (long more; (more = os_syscall(SYS_read, ends[0], buffer + got, capacity - got)) > 0;)
        got += (size_t)more;
    os_syscall(SYS_close, ends[0]);
    os_syscall(SYS_close, ends[1]);
    roots_add_copy(peeking->roots, ROOT_CHANNEL, descriptor, buffer, got);
    return copied == -EAGAIN ||
           (copied >= 0 && got == (size_t)copied && (fits || copied >= waiting));
}

static int socket_option(uint32_t descriptor, int name)
{
    int value = -1;
    socklen_t size = sizeof value;
    os_syscall(SYS_getsockopt, descriptor, SOL_SOCKET, name, &value, &size);
    return value;
}

/* Sockets of some kinds never have one. */
static int peek_offset(uint32_t descriptor)
{
    int offset = NO_OFFSET;
    socklen_t size = sizeof offset;
    long error = os_syscall(SYS_getsockopt, descriptor, SOL_SOCKET, SO_PEEK_OFF, &offset, &size);
    return error && error != -EOPNOTSUPP ? UNKNOWN_OFFSET : offset;
}

static bool set_peek_offset(uint32_t descriptor, int offset)
{
    return os_syscall(SYS_setsockopt, descriptor, SOL_SOCKET, SO_PEEK_OFF, &offset,
                      sizeof offset) == 0;
}

/* Only such a socket can have been sent something by the program itself. */
static bool is_local(uint32_t descriptor)
{
    union {
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } own = { .six = { 0 } };
    socklen_t size = sizeof own;
    if (os_syscall(SYS_getsockname, descriptor, &own, &size) != 0)
        return true;
    const struct in6_addr *six = &own.six.sin6_addr;
    bool is_six = own.six.sin6_family == AF_INET6;
    if (is_six && !IN6_IS_ADDR_V4MAPPED(six))
        return IN6_IS_ADDR_LOOPBACK(six) || IN6_IS_ADDR_UNSPECIFIED(six);
    uint32_t four = ntohl(is_six ? six->s6_addr32[3] : own.four.sin_addr.s_addr);
    return four == INADDR_ANY || four >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static long peek(struct bytes *seen, uint32_t descriptor)
{
    long got = os_syscall(SYS_recvfrom, descriptor, seen->items + seen->count,
                          seen->capacity - seen->count, MSG_PEEK | MSG_DONTWAIT);
    seen->count += got > 0 ? (size_t)got : 0;
    return got;
}

/* With a peek offset, each peek goes on where the last ended, across messages. A blocked reader
 * that takes bytes meanwhile moves the offset back by as much. */
static bool peek_messages(struct bytes *seen, uint32_t descriptor, bool stream)
{
    enum { MOST_EMPTY_MESSAGES = 1024 };
    int old_offset = peek_offset(descriptor);
    long got;
    do {
        seen->count = 0;
        vector_reserve(seen, seen->capacity < DATAGRAM_BUFFER ? DATAGRAM_BUFFER : seen->capacity);
        if (old_offset == UNKNOWN_OFFSET || !set_peek_offset(descriptor, 0))
            return false;
        unsigned empty = 0;
        do
            got = peek(seen, descriptor);
        while (seen->count < seen->capacity &&
               (got > 0 || (got == 0 && !stream && ++empty < MOST_EMPTY_MESSAGES)));
        set_peek_offset(descriptor, old_offset);
    } while (seen->count == seen->capacity && (vector_reserve(seen, 1), true));
    return got == 0 || got == -EAGAIN;
}

static bool peek_socket(struct peeking *peeking, uint32_t descriptor)
{
    struct pollfd state = { (int)descriptor, POLLIN, 0 };
    if (os_syscall(SYS_poll, &state, 1, 0) < 0)
        return false;
    /* A stream below its low-water mark has bytes, but is not ready. */
    long waiting = waiting_bytes(descriptor);
    if (waiting < 0)
        return false;
    if (!waiting && !(state.revents & POLLIN))
        return true;
    int domain = socket_option(descriptor, SO_DOMAIN), type = socket_option(descriptor, SO_TYPE);
    bool stream = type == SOCK_STREAM;
    if (domain < 0 || type < 0)
        return state.revents & POLLNVAL;
    if ((stream && !waiting) || socket_option(descriptor, SO_ACCEPTCONN) > 0 ||
        (domain != AF_UNIX &&
         !((domain == AF_INET || domain == AF_INET6) && type != SOCK_RAW && is_local(descriptor))))
        return true;
    /* A peek would use up a pending error, except in TCP while there are bytes. */
    if (state.revents & POLLERR && (domain == AF_UNIX || !stream))
        return !waiting;

    /* Other processes may share the socket, so its offset is touched only if one peek is too few.
     */
    struct bytes *seen = &peeking->buffer;
    buffer_of(peeking, (size_t)waiting);
    long got = stream && peek_offset(descriptor) == NO_OFFSET ? peek(seen, descriptor) : 0;
    bool whole =
        got == -EAGAIN || (got > 0 && got >= waiting) || peek_messages(seen, descriptor, stream);
    roots_add_copy(peeking->roots, ROOT_CHANNEL, descriptor, seen->items, seen->count);
    seen->count = 0;
    return whole;
}

static const char *read_details(struct roots *roots, uint32_t descriptor)
{
    struct numbered_path path = numbered_path("thread-self/fdinfo/", descriptor, "");
    return scan_file(roots->arena, procfs_open(path.text, O_RDONLY));
}

static bool read_epoll(struct roots *roots, uint32_t descriptor)
{
    const char *text = read_details(roots, descriptor);
    struct words words = { .arena = roots->arena };
    for (const char *at = text; at && (at = strstr(at, "data:"));) {
        at += strlen("data:");
        vector_push(&words, scan_number(&at, 16));
    }
    roots_add_copy(roots, ROOT_EPOLL, descriptor, words.items, words.count * sizeof *words.items);
    return text;
}

static bool read_counter(struct roots *roots, uint32_t descriptor)
{
    const char *text = read_details(roots, descriptor);
    roots_add_word(roots, ROOT_CHANNEL, descriptor, scan_field(text, "eventfd-count:", 16, 0));
    return text;
}

static void peek_anonymous(struct roots *roots, uint32_t descriptor)
{
    char name[32];
    procfs_read_link(numbered_path("thread-self/fd/", descriptor, "").text, name, sizeof name);
    if (!*name || (strstr(name, "[eventpoll]") && !read_epoll(roots, descriptor)))
        roots->doubt = "the program's epoll registrations could not be read";
    else if (strstr(name, "[eventfd]") && !read_counter(roots, descriptor))
        roots->doubt = hidden_channel;
    else if (strstr(name, "[userfaultfd]"))
        roots->has_userfaultfd = true;
    else if (strstr(name, "[io_uring]"))
        roots->doubt = "the kernel holds requests of io_uring, which bilge cannot read";
}

/* The type bits of an open descriptor; an anonymous inode has none. */
static long type_of(uint32_t descriptor)
{
    struct stat status = { 0 };
    long error = os_syscall(SYS_fstat, descriptor, &status);
    if (error)
        return error;
    /* Recent kernels call anonymous inodes empty regular files, on a device with no major number.
     */
    bool anonymous = S_ISREG(status.st_mode) && status.st_size == 0 && status.st_dev >> 8 == 0;
    return anonymous ? 0 : status.st_mode & S_IFMT;
}

static void peek_descriptor(struct peeking *peeking, uint32_t descriptor)
{
    long type = type_of(descriptor);
    if (type == 0)
        peek_anonymous(peeking->roots, descriptor);
    else if ((type == S_IFIFO && !peek_pipe(peeking, descriptor)) ||
             (type == S_IFSOCK && !peek_socket(peeking, descriptor)) ||
             (type < 0 && type != -EBADF))
        peeking->roots->doubt = hidden_channel;
}

/* A program at its limit leaves the worker no number to use. Its copies of descriptors that need
 * none to be inspected are dealt with first, and closed. */
static void make_room(struct peeking *peeking)
{
    int ends[SPARE_DESCRIPTORS] = { 0 };
    size_t opened = 0;
    while (opened < SPARE_DESCRIPTORS && os_syscall(SYS_pipe2, ends + opened, 0) == 0)
        opened += 2;
    for (size_t i = 0; i < opened; i++)
        os_syscall(SYS_close, ends[i]);
    if (opened == SPARE_DESCRIPTORS || !os_task_owns_descriptors())
        return;
    long type;
    for (uint32_t descriptor = 3, closed = 0;
         closed < SPARE_DESCRIPTORS && (type = type_of(descriptor)) >= 0; descriptor++) {
        if (type == 0 || (type == S_IFIFO && pipe_may_hold_data(descriptor)) ||
            (int)descriptor == procfs_held_descriptor())
            continue;
        peek_descriptor(peeking, descriptor);
        os_syscall(SYS_close, descriptor);
        closed++;
    }
}

/* Not every kernel lists timers, but their ids count up from zero. */
static bool may_have_timers(void)
{
    enum { FIRST_IDS = 64 };
    struct itimerspec left;
    for (int id = 0; id < FIRST_IDS; id++)
        if (os_syscall(SYS_timer_gettime, id, &left) != -EINVAL)
            return true;
    return false;
}

void roots_capture_kernel(struct roots *roots)
{
    struct peeking peeking = { roots, { .arena = roots->arena } };
    struct indexes descriptors = { .arena = roots->arena };
    make_room(&peeking);
    if (!scan_numbered_entries(procfs_open("thread-self/fd", O_DIRECTORY), &descriptors))
        roots->doubt = "the program's descriptors could not be listed";
    vector_each(descriptor, &descriptors)
        peek_descriptor(&peeking, *descriptor);
    roots_capture_queues(roots, &descriptors);

    const char *timers = scan_file(roots->arena, procfs_open("self/timers", O_RDONLY));
    if (!timers && may_have_timers())
        roots->doubt = "the values of the program's timers could not be read";
    /* signal: NUMBER/VALUE */
    for (const char *at = timers; at && (at = strstr(at, "\nsignal:"));) {
        at = strchrnul(at, '/') + 1;
        roots_add_word(roots, ROOT_TIMER, 0, scan_number(&at, 16));
    }
}
