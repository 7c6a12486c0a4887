/* The log of Valgrind's Memcheck, for CTest and the scripts that parse it. */
#ifndef BILGE_REPORT_LOGS_MEMCHECK_LOG_H
#define BILGE_REPORT_LOGS_MEMCHECK_LOG_H

#include "report/logs/memcheck_errors.h"

#include <stdio.h>

void memcheck_print(struct report *report, const struct memcheck_result *result,
                    const struct memcheck_settings *settings, FILE *stream);

/* The one part of it that is still text when the rest is XML. */
void memcheck_print_descriptors(struct report *report, const struct process *process,
                                const struct memcheck_settings *settings, FILE *stream);

#endif
