/* Every option, defined once for the command line, BILGE_OPTIONS, the help and the manual.
 * Compiled into the library and the command line. Allocates nothing. Context: anywhere. */
#ifndef BILGE_OPTIONS_OPTIONS_H
#define BILGE_OPTIONS_OPTIONS_H

#include "text/scope.h"
#include "text/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPTIONS_VARIABLE "BILGE_OPTIONS"

enum { OPTIONS_MAX_TEXT = 32768, OPTIONS_MAX_ERROR = 512 };

enum { STATUS_LEAKS = 23, STATUS_TROUBLE = 125, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* Zero is every default, except for those in OPTIONS_DEFAULT. Strings are borrowed. */
struct options {
    bool collect;
    bool dry_run;
    bool discard;
    const char *spill_folder;
    bool show_contents;
    bool show_possible;
    bool show_all;
    bool verdict;
    const char *compare;
    const char *debug_folder;
    bool detect_leaks;
    bool exec;
    bool strict;
    bool update_baseline;
    bool prune_baseline;
    bool unused_suppressions;
    bool close_streams;
    bool quarantine;
    uint64_t threshold;    /* bytes */
    uint64_t max_heap;     /* bytes */
    uint64_t every, watch; /* nanoseconds */
    const char *why;
    uint64_t finding;
    const char *since;
    bool tree;
    bool cycles;
    const char *baseline;
    const char *gen_suppressions;
    struct text_list outputs;
    struct text_list suppressions;
    struct text_list fail_on, allow, wrappers;
    struct scope scope;

    /* What bilge hands down to the processes that it follows. */
    const char *launcher; /* the name of its socket */
    const char *token;
    uint64_t launcher_uid;
    uint64_t command_pid;
    uint64_t spill_room;   /* what the disk had free before the command started */
    uint64_t options_seen; /* a hash of the BILGE_OPTIONS that is already part of these */
    uint64_t memcheck;     /* a set of enum memcheck_request */
    bool gate;
    bool hide_preload;
    bool number_blocks; /* this and the next three, under `bilge trace` */
    const char *trace_at, *tracer, *tracer_token;
    bool await_answer; /* even a clean process has a log, which must be whole when it ends */
};

#define OPTIONS_DEFAULT                                                                            \
    {                                                                                              \
        .detect_leaks = true                                                                       \
    }

/* In the library: this process's options, valid after reporter_start. */
extern struct options process_options;

enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_NUMBER,   /* uint64_t */
    OPTION_SIZE,     /* uint64_t bytes, above 0: 4096, 64K, 2M, 1G */
    OPTION_INTERVAL, /* uint64_t nanoseconds, above 0: 500ms, 30s, 5m, 1h */
    OPTION_TEXT,     /* const char * */
    OPTION_TEXTS,    /* struct text_list */
    OPTION_PATH,     /* const char *, made absolute at start */
    OPTION_PATHS,    /* struct text_list, the same */
};

enum option_use {
    FOR_RUN = 1 << 0,
    FOR_GATE = 1 << 1,
    FOR_COLLECT = 1 << 2,
    FOR_REPORT = 1 << 3,
    FOR_INSPECT = 1 << 4,
    FOR_TRACE = 1 << 6,
    FOR_LAUNCHERS = FOR_RUN | FOR_GATE | FOR_COLLECT | FOR_TRACE,
    FOR_COMMANDS = FOR_LAUNCHERS | FOR_REPORT | FOR_INSPECT,
    FOR_PROCESS = 1 << 5, /* the library itself acts on it */
};

struct option_spec {
    const char *name;
    const char *value_name; /* NULL for a flag */
    enum option_type type;
    unsigned uses;
    size_t offset;    /* in struct options */
    const char *help; /* one line; NULL if only bilge itself sets the option */
};

/* Ends with a NULL name. */
extern const struct option_spec option_table[];

static inline void *option_field(const struct options *options, const struct option_spec *spec)
{
    return (char *)options + spec->offset;
}

/* `-` and `_` are the same in a name. An unknown name gives NULL and an error that suggests one. */
const struct option_spec *option_find(const char *name, struct text_buffer *error);

/* `value` is NULL if none was given, which only a flag allows. */
bool option_set(struct options *options, const struct option_spec *spec, const char *value,
                struct text_buffer *error);

/* Applies text in the syntax of BILGE_OPTIONS, which it cuts up and `options` then points into. */
bool options_parse(struct options *options, char *text, struct text_buffer *error);

/* The reverse, for the options that are not at their default. */
void options_format(const struct options *options, struct text_buffer *text);

/* Makes each relative path absolute, with the new strings in `storage`. */
void options_resolve_paths(struct options *options, const char *folder,
                           struct text_buffer *storage);

#endif
