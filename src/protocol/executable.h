/* Looks at a program before it is run, for what would keep bilge out of it.
 * Uses only the stack. Context: anywhere. */
#ifndef BILGE_PROTOCOL_EXECUTABLE_H
#define BILGE_PROTOCOL_EXECUTABLE_H

#include "protocol/environment.h"

#include <limits.h>
#include <stdbool.h>

/* Small enough for a signal stack. A program with a longer path is followed, but not examined. */
enum { EXECUTABLE_PATH_SIZE = 1024 };

/* Why a process gives no final record. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NO_FILE, /* so the exec will fail */
    OBSTACLE_STATIC,
    OBSTACLE_PRIVILEGED,
    OBSTACLE_UNREADABLE,
    OBSTACLE_OTHER_MACHINE,
    OBSTACLE_OTHER_LIBC,
    OBSTACLE_OLD_GLIBC,
    OBSTACLE_SANITIZER,
    OBSTACLE_VALGRIND,
    OBSTACLE_LOADER_QUERY, /* as ldd makes: no program runs */
    OBSTACLE_FILTER,
    OBSTACLE_MEMORY_LIMIT,
    OBSTACLE_NO_LIBRARY,
    OBSTACLE_OTHER_LAUNCHER,
    OBSTACLE_TURNED_OFF,
    OBSTACLES,
};

/* Whether the preload would draw a warning from the loader, or break the program. With the other
 * obstacles it is ignored, and may still reach the program's descendants. */
bool obstacle_forbids_preload(enum obstacle obstacle);

/* The cause and what to do. */
const char *obstacle_text(enum obstacle obstacle);

/* Whether this process, and so what it runs, has OBSTACLE_MEMORY_LIMIT. */
bool limits_leave_no_room(void);

/* The first four are as for execveat. It sets the inheritance's `audited`.
 * `program` becomes the file that will really run: for a script, its interpreter. */
enum obstacle executable_examine(int folder, const char *path, char *const *words,
                                 char *const *entries, struct inheritance *inheritance,
                                 char program[EXECUTABLE_PATH_SIZE]);

/* What execvp would run: `name` if it has a slash or is not found, else `found`. */
const char *executable_search(const char *name, const char *search_path,
                              char found[EXECUTABLE_PATH_SIZE]);

/* The real path of an open file. Leaves `path` alone if /proc cannot tell. */
void executable_real_path(long descriptor, char path[EXECUTABLE_PATH_SIZE]);

#endif
