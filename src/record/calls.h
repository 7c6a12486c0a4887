/* The functions that open a descriptor. Records hold their positions, so a new one goes last. */
#ifndef BILGE_RECORD_CALLS_H
#define BILGE_RECORD_CALLS_H

/* clang-format off */
#define RECORD_OPENING_CALLS(X)                                                                    \
    X(open) X(openat) X(creat) X(open_by_handle_at) X(fopen) X(freopen) X(tmpfile) X(popen)        \
    X(opendir) X(setmntent) X(mkstemp) X(mkostemp) X(mkstemps) X(mkostemps) X(dup) X(dup2)         \
    X(dup3) X(fcntl) X(pipe) X(pipe2) X(socket) X(socketpair) X(accept) X(accept4) X(recvmsg)      \
    X(recvmmsg) X(epoll_create) X(epoll_create1) X(eventfd) X(timerfd_create) X(signalfd)          \
    X(inotify_init) X(inotify_init1) X(fanotify_init) X(memfd_create) X(shm_open) X(mq_open)       \
    X(posix_openpt) X(getpt) X(openpty) X(forkpty) X(pidfd_open) X(pidfd_getfd)                    \
    X(syscall)
/* clang-format on */

#endif
