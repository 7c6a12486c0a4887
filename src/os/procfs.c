#include "os/procfs.h"

#include "base/scan.h"
#include "os/syscall.h"
#include "text/text.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/prctl.h>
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

bool procfs_holds(int descriptor)
{
    const struct held_path *held =
        descriptor == held_procfs.descriptor ? &held_procfs : &held_standard_error;
    return descriptor == held->descriptor && descriptor_of(held) == descriptor;
}

/* The held copy follows no links, so the two that lead to this process are read here. */
static struct location locate(const char *path)
{
    enum { LONGEST_TARGET = 32 };
    struct location location = { .directory = procfs_held_descriptor() };
    char *end = location.path;
    const char *link = text_after(path, "self/")          ? "self"
                       : text_after(path, "thread-self/") ? "thread-self"
                                                          : NULL;
    if (location.directory < 0) {
        end = stpcpy(end, "/proc/");
    } else if (link) {
        long length = os_syscall(SYS_readlinkat, location.directory, link, end, LONGEST_TARGET);
        end += length > 0 ? length : 0;
        path += length > 0 ? strlen(link) : 0;
    }
    stpcpy(end, path);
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

/* A plain descriptor would lead out of a jail, by ".." or by another process's "root". This is a
 * mount that is attached nowhere, follows no links and cannot be written. */
static long open_sealed_copy(void)
{
    /* An inherited filter may well allow chroot, and kill on these. */
    if (os_syscall(SYS_prctl, PR_GET_SECCOMP) != 0)
        return -EPERM;
    struct mount_attr sealed = { .attr_set = MOUNT_ATTR_NOSYMFOLLOW | MOUNT_ATTR_RDONLY };
    long copy = os_syscall(SYS_open_tree, AT_FDCWD, "/proc",
                           OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    if (copy < 0 || os_syscall(SYS_mount_setattr, copy, "", AT_EMPTY_PATH | AT_RECURSIVE, &sealed,
                               sizeof sealed) == 0)
        return copy;
    os_syscall(SYS_close, copy);
    return -EPERM;
}

static bool is_mounted(void)
{
    return os_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self", &(char){ 0 }, 1) > 0;
}

void procfs_hold(void)
{
    if (procfs_held_descriptor() < 0 && is_mounted())
        hold(&held_procfs, open_sealed_copy());
}

void procfs_let_go_if_mounted(void)
{
    int held = procfs_held_descriptor();
    if (held >= 0 && is_mounted()) {
        held_procfs.descriptor = 0;
        os_syscall(SYS_close, held);
    }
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
