/* Where the log or the XML goes: one descriptor for the whole run, or a file for each process. */
#ifndef BILGE_TOOLS_VALGRIND_DESTINATION_H
#define BILGE_TOOLS_VALGRIND_DESTINATION_H

#include "report/support/failure.h"
#include "report/support/pool.h"

#include <stdint.h>
#include <stdio.h>

enum destination_type { TO_NOWHERE, TO_DESCRIPTOR, TO_FILE, TO_SOCKET };

struct destination {
    enum destination_type type;
    const char *option, *value; /* as the user gave them: "log-file", "leaks.%p" */

    struct pool *pool;
    int fd;                 /* -1 if each process has a file */
    unsigned child_count;   /* that have had one */
    const char **variables; /* that the file's name is made from */
    size_t variable_count;
};

/* The program will not find the descriptor, nor have the numbers of its own changed by it. */
bool destination_open(struct destination *destination, struct pool *pool, struct failure *failure);

bool destination_write(struct destination *destination, uint32_t pid, bool is_command,
                       void (*write)(FILE *stream, void *context), void *context,
                       struct failure *failure);

#endif
