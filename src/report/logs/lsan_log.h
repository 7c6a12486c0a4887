/* LeakSanitizer's text, for the harnesses that read its `log_path` files. */
#ifndef BILGE_REPORT_LOGS_LSAN_LOG_H
#define BILGE_REPORT_LOGS_LSAN_LOG_H

#include "report/model/model.h"
#include "report/support/failure.h"

/* Named as in LSAN_OPTIONS. Zero is every default. */
struct lsan_log_settings {
    const char *log_path;
    const char *folder; /* where a relative log_path starts */
    const char *log_suffix;
    const char *strip_path_prefix;
    uint64_t dedup_token_length;
    uint64_t max_leaks;
    uint64_t malloc_context_size;
    bool log_exe_name;
    bool hide_suppressions; /* print_suppressions=0 */
    bool hide_summary;      /* print_summary=0 */
};

/* Appends to PATH[.EXE].PID[SUFFIX], or to our standard error for "stderr" and "stdout". A process
 * that neither lost nor suppressed a block makes no file. */
bool lsan_log_write(struct report *report, const struct process *process,
                    const struct lsan_log_settings *settings, struct failure *failure);

#endif
