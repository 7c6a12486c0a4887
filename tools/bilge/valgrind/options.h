/* Valgrind's options, from its files, its variable and the command line. */
#ifndef BILGE_TOOLS_VALGRIND_OPTIONS_H
#define BILGE_TOOLS_VALGRIND_OPTIONS_H

#include "report/logs/memcheck_errors.h"
#include "tools/bilge/valgrind/destination.h"

struct valgrind_options {
    struct pool *pool;
    struct memcheck_settings memcheck;
    struct destination log, xml;
    const char *xml_comment, *debug_folder;
    const char **suppressions;
    size_t suppression_count;
    const char *skipped_programs, *skipped_arguments; /* globs, with commas between them */
    const char **words; /* the tool's name, then its options from every source */
    size_t word_count;
    size_t stack_size; /* or 0 */
    unsigned request;  /* a set of enum memcheck_request */
    int error_exitcode;
    bool writes_xml, default_suppressions, silent_after_fork;
    bool wants_help, wants_version;
};

/* Returns the words after the options, or NULL. */
char **valgrind_options_read(struct valgrind_options *options, struct pool *pool, char **argv,
                             struct failure *failure);

extern const char valgrind_help[];

#endif
