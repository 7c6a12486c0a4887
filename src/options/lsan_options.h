/* The part of LSAN_OPTIONS that means something to bilge. Allocates nothing. Context: anywhere. */
#ifndef BILGE_OPTIONS_LSAN_OPTIONS_H
#define BILGE_OPTIONS_LSAN_OPTIONS_H

#include "text/text.h"

#define LSAN_VARIABLE "LSAN_OPTIONS"

/* Strings are borrowed, and NULL if unset or empty. */
struct lsan_options {
    const char *suppressions;
    const char *log_path;
    const char *log_suffix;
    const char *strip_path_prefix;
    uint64_t exitcode; /* 0, unlike LeakSanitizer's 23: a status changes only on request */
    uint64_t max_leaks;
    uint64_t malloc_context_size;
    uint64_t dedup_token_length;
    bool detect_leaks;
    bool leak_check_at_exit;
    bool abort_on_error;
    bool log_exe_name;
    bool print_suppressions;
    bool print_summary;
};

/* Cuts up `text`, which `options` then points into. Other names are accepted and have no effect.
 * After a bad setting the rest still apply, and `error` describes the first. */
bool lsan_options_parse(struct lsan_options *options, char *text, struct text_buffer *error);

#endif
