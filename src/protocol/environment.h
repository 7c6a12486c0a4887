/* How bilge passes from a process to the programs that it runs, unseen by either.
 *
 * Two entries are appended to the environment at each exec: an LD_PRELOAD, of which the loader
 * takes the last, and BILGE_PARENT, with the options. The library takes both out of `environ` as it
 * starts. Allocates nothing. Context: anywhere. */
#ifndef BILGE_PROTOCOL_ENVIRONMENT_H
#define BILGE_PROTOCOL_ENVIRONMENT_H

#include "text/text.h"

#define PARENT_VARIABLE "BILGE_PARENT"
#define NO_LOCKS "no-locks:" /* before its options; see `may_hold_locks` */

struct inheritance {
    const char *library; /* has no space or colon */
    const char *options; /* from options_format */
    /* Then the loader lays out static TLS before it has seen the library's, and must be told by a
     * third entry, GLIBC_TUNABLES, to leave room. */
    bool audited;
    bool may_hold_locks; /* of fcntl's, which last through exec */
};

/* The last value of `name`, or NULL. Programs such as bash replace getenv. */
const char *environment_get(char *const *entries, const char *name);

/* The bytes that environment_for_child needs. */
size_t environment_room(char *const *entries, const struct inheritance *inheritance);

/* A copy of `entries` in `room`, with the inheritance. If that is NULL, the copy preloads no bilge,
 * even if `entries` did. */
char **environment_for_child(char *const *entries, const struct inheritance *inheritance,
                             void *room);

/* Removes what environment_for_child added. If `entries` is the array from the kernel, they move to
 * just before the result, where runtimes that exec by system call (Go's) still find them. */
char **environment_hide(char **entries, bool hide_preload, bool from_kernel);

#endif
