/* Valgrind's options, from its files, its variable and the command line. */
#ifndef BILGE_TOOLS_VALGRIND_OPTIONS_H
#define BILGE_TOOLS_VALGRIND_OPTIONS_H

#include "report/logs/memcheck_errors.h"
#include "tools/bilge/valgrind/destination.h"

struct valgrind_options {
    struct pool *pool;
    struct memcheck_settings memcheck;
    struct destination log, xml;
    bool writes_xml;
    const char *xml_comment;
    int error_exitcode;
    size_t stack_size; /* or 0 */
    unsigned request;  /* a set of enum memcheck_request */
    const char **suppressions;
    size_t suppression_count;
    bool default_suppressions;
    const char *debug_folder;
    bool silent_after_fork;
    const char *skipped_programs, *skipped_arguments; /* globs, with commas between them */
    bool wants_help, wants_version;
    const char **words; /* the tool's name, then its options from every source */
    size_t word_count;
};

/* Returns the words after the options, or NULL. */
char **valgrind_options_read(struct valgrind_options *options, struct pool *pool, char **argv,
                             struct failure *failure);

extern const char valgrind_help[];

#endif
