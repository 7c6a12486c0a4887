/* The log of Valgrind's Memcheck, for CTest and the scripts that parse it. */
#ifndef BILGE_REPORT_LOGS_MEMCHECK_LOG_H
#define BILGE_REPORT_LOGS_MEMCHECK_LOG_H

#include "report/model/model.h"

#include <stdio.h>

enum memcheck_leak_check { LEAK_CHECK_NO, LEAK_CHECK_SUMMARY, LEAK_CHECK_FULL };

struct memcheck_settings {
    bool quiet;
    bool ready_rules; /* --gen-suppressions */
    enum memcheck_leak_check leak_check;
    unsigned shown_kinds, error_kinds; /* sets of enum leak_kinds */
    size_t callers;                    /* frames shown, the allocator's included */
    size_t resolution;                 /* frames that tell records apart, the same */
};

void memcheck_print_banner(struct pool *pool, uint32_t pid, const char *const *command,
                           size_t argument_count, FILE *stream);

/* All that follows the banner. Returns the number of errors; not being checked is one. */
uint64_t memcheck_print(struct report *report, const struct process *process,
                        const struct memcheck_settings *settings, FILE *stream);

#endif
