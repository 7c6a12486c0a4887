/* The life of the process: start, fork and exec. */
#ifndef BILGE_PROCESS_PROCESS_H
#define BILGE_PROCESS_PROCESS_H

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>

extern bool process_prepared __attribute__((visibility("hidden")));

void process_prepare_once(void);

/* Readies the heap, which other libraries' constructors use before this one's has run.
 * Context: a thread of the program; the first call comes before there is a second. */
static inline void process_prepare(void)
{
    if (__builtin_expect(!process_prepared, 0))
        process_prepare_once();
}

/* Context: the library's constructor. */
void process_start(int argc, char **argv, char **environment);

/* Whether `malloc` in this process is bilge's. Context: anywhere. */
bool process_owns_malloc(void);

/* Whether this code runs in memory that belongs to another process. Context: anywhere. */
bool process_is_vfork_child(void);

/* Bracket every exec, so that no stop signal or snapshot outlives the image. Both keep errno.
 * Context: a thread of the program, or its signal handlers. */
void process_before_exec(void);
void process_after_failed_exec(void);

/* True in between. A handler that comes then may never return, so it runs outside the bracket. */
extern _Thread_local bool process_is_in_exec __attribute__((visibility("hidden")));

/* Bracket vfork, in the parent. */
void process_before_vfork(void);
long process_after_vfork(long result);

/* Bracket a fork that runs no atfork handlers. */
void process_before_bare_fork(void);
void process_after_bare_fork(bool in_child);

/* Bracket a change that libc makes in the threads that it knows. bilge's others end, and their
 * successors inherit from a thread of the program. */
void process_step_aside(void);
void process_step_back(void);

/* The same for a change to the calling thread alone, or one that needs the process to have no other
 * thread. The thread that runs finalizers is replaced too. */
void process_before_thread_change(void);
void process_after_thread_change(void);

/* Comes before mq_notify, which the closing of any copy of the queue's descriptor would cancel. */
void process_before_message_notice(void);

/* Comes before taking a lock that lasts for as long as its file is open or mapped anywhere. */
void process_before_file_lock(int descriptor);

static inline bool process_is_file_lock(int fcntl_command)
{
    return fcntl_command == F_OFD_SETLK || fcntl_command == F_OFD_SETLKW;
}

/* Comes before waiting for a child with these options, some of which would show a snapshot. */
void process_before_wait(int options);

/* Bracket a call that may hide /proc. */
void process_before_new_root(void);
void process_after_new_root(void);

/* The address to pass to mmap in place of the program's. Nothing in bilge's window is a root, so a
 * mere hint must not put the program's memory there. */
void *process_place_mapping(void *address, size_t size, int flags);

#endif
