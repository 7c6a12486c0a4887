/* Why something failed, in words for the user, without "bilge: " or a newline. */
#ifndef BILGE_REPORT_SUPPORT_FAILURE_H
#define BILGE_REPORT_SUPPORT_FAILURE_H

#include <stdbool.h>

struct failure {
    char text[4608]; /* room for a path and a sentence */
};

/* Returns false, for `return fail(...)`. */
bool fail(struct failure *failure, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
