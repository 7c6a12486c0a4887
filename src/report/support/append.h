/* Adds to a log in a single write, so that the text of parallel processes does not interleave. */
#ifndef BILGE_REPORT_SUPPORT_APPEND_H
#define BILGE_REPORT_SUPPORT_APPEND_H

#include "report/support/failure.h"

#include <stdio.h>

bool append_to_descriptor(int fd, void (*write)(FILE *stream, void *context), void *context,
                          struct failure *failure);

/* Makes the file if there is none. */
bool append_to_file(const char *path, void (*write)(FILE *stream, void *context), void *context,
                    struct failure *failure);

#endif
