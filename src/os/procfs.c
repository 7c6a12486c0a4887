#include "os/procfs.h"

#include "base/scan.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

/* A descriptor under a number that the program will not reach. It may close it. */
struct held_path {
    _Atomic int descriptor; /* 0 for none */
    dev_t device;
    ino_t inode;
};

static struct held_path held_procfs, held_standard_error;

struct location {
    int directory;
    char path[96];
};

static int descriptor_of(const struct held_path *held)
{
    struct stat now = { 0 };
    int descriptor = held->descriptor;
    return descriptor && os_syscall(SYS_fstat, descriptor, &now) == 0 &&
                   now.st_dev == held->device && now.st_ino == held->inode
               ? descriptor
               : -1;
}

int procfs_held_descriptor(void)
{
    return descriptor_of(&held_procfs);
}

static struct location locate(const char *path)
{
    struct location location = { .directory = procfs_held_descriptor() };
    stpcpy(stpcpy(location.path, location.directory < 0 ? "/proc/" : ""), path);
    return location;
}

long procfs_open(const char *path, int flags)
{
    struct location at = locate(path);
    return os_syscall(SYS_openat, at.directory, at.path, flags | O_CLOEXEC);
}

long procfs_read_link(const char *path, char *target, size_t size)
{
    struct location at = locate(path);
    long length = os_syscall(SYS_readlinkat, at.directory, at.path, target, size - 1);
    target[length > 0 ? length : 0] = '\0';
    return length;
}

long procfs_thread_count(void)
{
    struct location at = locate("self/task");
    struct stat status = { 0 };
    long error = os_syscall(SYS_newfstatat, at.directory, at.path, &status, 0);
    return error ? error : (long)status.st_nlink - 2;
}

/* Takes over the descriptor. */
static void hold(struct held_path *held, long low)
{
    enum { SPARE = 4 };
    if (low < 0)
        return;
    struct rlimit limit = { 0 };
    struct stat status = { 0 };
    os_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    rlim_t top = limit.rlim_cur < FD_SETSIZE ? limit.rlim_cur : FD_SETSIZE;
    long high = os_syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, top - SPARE);
    os_syscall(SYS_close, low);
    if (high > 0 && os_syscall(SYS_fstat, high, &status) == 0) {
        held->device = status.st_dev;
        held->inode = status.st_ino;
        held->descriptor = (int)high;
    }
}

void procfs_hold(void)
{
    if (descriptor_of(&held_procfs) < 0)
        hold(&held_procfs, procfs_open(".", O_PATH));
}

void procfs_hold_standard_error(bool keep_open)
{
    if (descriptor_of(&held_standard_error) < 0)
        hold(&held_standard_error, keep_open
                                       ? os_syscall(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : procfs_open("thread-self/fd/2", O_PATH));
}

void procfs_reopen_standard_error(void)
{
    int held = descriptor_of(&held_standard_error);
    if (held < 0)
        return;
    if (!(os_syscall(SYS_fcntl, held, F_GETFL) & O_PATH)) {
        os_syscall(SYS_dup2, held, STDERR_FILENO);
        return;
    }
    /* Without O_NONBLOCK, opening a pipe that has lost its reader would hang. */
    long file = procfs_open(numbered_path("thread-self/fd/", (uint32_t)held, "").text,
                            O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return;
    os_syscall(SYS_fcntl, file, F_SETFL, O_APPEND);
    os_syscall(SYS_dup2, file, STDERR_FILENO);
    os_syscall(SYS_fcntl, STDERR_FILENO, F_SETFD, 0);
}
