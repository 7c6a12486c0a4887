/* descriptors WAY...: leaves descriptors open, or closes and replaces them. */
#include "case.h"

#include <dirent.h>
#include <mntent.h>
#include <pty.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define WAY(name) static NOINLINE void name(void)

static void *volatile held[4];

static long unseen(long number, long a, long b)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b) : "rcx", "r11", "memory");
    return number;
}

static NOINLINE int open_first(void)
{
    return open("/etc/passwd", O_RDONLY);
}

WAY(open_log)
{
    CHECK(open("/dev/null", O_WRONLY) >= 0);
}
WAY(serve)
{
    CHECK(write(memfd_create("upload", 0), "x", 1) == 1);
}

WAY(every_call)
{
    int ends[2], sent = 0;
    USE(openat(AT_FDCWD, "/", O_RDONLY) + dup(0) + dup2(0, 100) + dup3(0, 101, 0));
    USE(fcntl(0, F_DUPFD, 2000) + eventfd(0, 0) + epoll_create1(0) +
        socket(AF_UNIX, SOCK_DGRAM, 0));
    USE(mkstemp((char[]){ "fileXXXXXX" }) + pipe(ends) + syscall(SYS_eventfd2, 0, 0));
    held[0] = fopen("/dev/null", "r");
    held[1] = opendir("/");
    held[2] = setmntent("/proc/mounts", "r");
    held[3] = freopen("/dev/zero", "r", tmpfile());
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof sent)] = { 0 };
    struct msghdr message = { .msg_control = control, .msg_controllen = sizeof control };
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof sent), SOL_SOCKET, SCM_RIGHTS };
    CHECK(sendmsg(ends[0], &message, 0) == 0 && recvmsg(ends[1], &message, 0) == 0);
}

/* After each way to close one, its number is used again where bilge cannot see it. */
WAY(every_closing)
{
    for (int turn = 0; turn < 40; turn++)
        close(open_first());
    for (int way = 0; way < 7; way++) {
        int number = open_first();
        switch (way) {
        case 0:
            close(number);
            break;
        case 1:
            fclose(fdopen(number, "r"));
            break;
        case 2:
            syscall(SYS_close, number);
            break;
        case 3:
            close_range(number, number, 0);
            break;
        case 4:
            closefrom(number);
            break;
        case 5:
            unseen(SYS_close, number, 0);
            break;
        case 6:
            unseen(SYS_dup2, 0, number);
            continue;
        }
        CHECK(unseen(SYS_open, (long)"/dev/zero", O_RDONLY) == number);
    }
}

WAY(closed_by_a_vfork_child)
{
    int number = open_first();
    if (vfork() == 0) {
        close(number);
        dup(0);
        _exit(0);
    }
    wait(NULL);
}

WAY(forked)
{
    open_first();
    if (fork() == 0)
        open_log();
    else
        wait(NULL);
}

WAY(all_there_are)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }) == 0);
    while (dup(0) >= 0)
        continue;
    CHECK(errno == EMFILE);
}

WAY(lost_stream)
{
    USE(fopen("/dev/null", "r"));
}

WAY(across_exec)
{
    CHECK(open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0 && open_first() >= 0);
    execl("/proc/self/exe", "descriptors", NULL);
}

static NOINLINE void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    else
        lost_stream();
    USE(depth);
}

WAY(lost_deep_stream)
{
    descend(40);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
#define TRY(name)                                                                                  \
    if (strcmp(argv[i], #name) == 0)                                                               \
    name()
        TRY(open_log);
        TRY(across_exec);
        TRY(lost_deep_stream);
        TRY(serve);
        TRY(every_call);
        TRY(every_closing);
        TRY(closed_by_a_vfork_child);
        TRY(forked);
        TRY(all_there_are);
        TRY(lost_stream);
    }
    return done();
}
