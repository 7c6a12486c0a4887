/* Follows the process into the programs that it runs, whatever environment it gives them. */
#ifndef BILGE_PROCESS_EXEC_H
#define BILGE_PROCESS_EXEC_H

#include "protocol/environment.h"
#include "protocol/executable.h"

#include <spawn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The arguments of any call that runs a program. */
struct exec_call {
    int folder; /* AT_FDCWD, or the descriptor of execveat or fexecve */
    const char *path;
    bool search; /* in PATH */
    char *const *words;
    char *const *environment;
    int flags;
    pid_t *child; /* set for a spawn, with the next four */
    int *pidfd;   /* where its result goes instead, if that is a pidfd */
    __typeof__(&posix_spawn) spawn;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    /* Makes libc's call with another environment, and returns its result. */
    int (*perform)(const struct exec_call *call, char *const *environment);
    /* For the check before an exec. Bilge's own frames are no roots, since their gaps keep what
     * dead frames held; so what is known only to them is named here. */
    uintptr_t callers_roots; /* OS_PUSHED_REGISTERS of the interposer */
    const long *listed;      /* the first six arguments of execl and its kin, or NULL */
};

/* Context: anywhere, vfork children and signal handlers too. */
int exec_follow(const struct exec_call *call);

/* What would keep bilge out of the program. Sets what the child must inherit, and the real path. */
enum obstacle exec_examine(const struct exec_call *call, struct inheritance *inheritance,
                           char program[EXECUTABLE_PATH_SIZE]);

/* Come before a call that may take an fcntl lock. From then on, examining costs a thread. */
void exec_note_lock(void);
void exec_note_fcntl(int command);

/* Zero if the process has been reaped already. Keeps errno. */
pid_t exec_pid_behind(int pidfd);

#endif
