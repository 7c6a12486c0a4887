/* Valgrind's options, from its files, its variable and the command line. */
#ifndef BILGE_TOOLS_VALGRIND_OPTIONS_H
#define BILGE_TOOLS_VALGRIND_OPTIONS_H

#include "report/logs/memcheck_log.h"
#include "report/support/failure.h"

struct valgrind_options {
    struct pool *pool;
    struct memcheck_settings log;
    const char *log_file; /* a pattern, or NULL for log_fd */
    size_t log_fd;
    size_t error_exitcode;
    const char **suppressions;
    size_t suppression_count;
    bool trace_children, silent_after_fork;
    const char *skipped_children; /* globs, with commas between them */
    bool wants_help, wants_version;
};

/* Returns the words after the options, or NULL. */
char **valgrind_options_read(struct valgrind_options *options, struct pool *pool, char **words,
                             struct failure *failure);

extern const char valgrind_help[];

#endif
