/* What /proc says of other processes. */
#ifndef BILGE_TOOLS_SESSION_PROCS_H
#define BILGE_TOOLS_SESSION_PROCS_H

#include "report/support/pool.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The process's folder, which stays its own even if its pid is used again; or -1. */
int procs_open(pid_t pid);

/* The numbered entries of a folder under `parent`, in order and ended by 0. */
pid_t *procs_numbered(struct pool *pool, int parent, const char *folder);

enum presence {
    PRESENCE_GONE,
    PRESENCE_FORBIDDEN,
    PRESENCE_WITHOUT_BILGE,
    PRESENCE_STOPPED,
    PRESENCE_STARTING, /* bilge is loaded, and does not yet catch its signal */
    PRESENCE_READY,
};

enum presence procs_presence(int process);

/* Whether it is gone or a zombie. One that /proc hides is neither that nor stopped. */
bool procs_has_ended(pid_t pid);
bool procs_is_stopped(pid_t pid);

/* One of its threads by name, or 0. */
pid_t procs_find_thread(int process, const char *name);

/* The number after a label such as "PPid:" in its status, or 0. */
uint64_t procs_status(int process, const char *label);

/* Ended by NULL. */
const char **procs_command(struct pool *pool, int process);

/* Whether it is a launcher, or another process of bilge's own. */
bool procs_is_bilge(pid_t pid);

/* The program that a `bilge run`, `gate` or `collect` started; any other pid is its own. */
pid_t procs_program_of(pid_t pid);

/* The process and then its descendants, parents first and ended by 0. */
pid_t *procs_tree(struct pool *pool, pid_t root);

#endif
