/* The way into /proc, which stays open across chroot. Paths are relative, such as "self/task".
 * Context: anywhere; opening is for workers, whose descriptors the program cannot see. */
#ifndef BILGE_OS_PROCFS_H
#define BILGE_OS_PROCFS_H

#include <stdbool.h>
#include <stddef.h>

/* Each gives what the system call does. */
long procfs_open(const char *path, int flags);
long procfs_read_link(const char *path, char *target, size_t size);

/* Threads in this process, or -errno. Opens nothing. */
long procfs_thread_count(void);

/* Holds a read-only copy of /proc under a high descriptor, for a program that is about to lose
 * sight of it. That takes CAP_SYS_ADMIN and Linux 5.14. No task may be running for the second. */
void procfs_hold(void);
void procfs_let_go_if_mounted(void);

/* That descriptor, or -1 if there is none or the program has closed it. */
int procfs_held_descriptor(void);

/* The same for the file behind standard error, which the program is about to close. Keeping it open
 * keeps the reader of a pipe waiting; otherwise that reader may be gone before the report. */
void procfs_hold_standard_error(bool keep_open);

/* Whether a descriptor is one of those two. */
bool procfs_holds(int descriptor);

/* In a worker with descriptors of its own: makes that file its standard error again. */
void procfs_reopen_standard_error(void);

#endif
