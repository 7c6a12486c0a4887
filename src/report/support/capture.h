/* A stream whose output becomes a string. */
#ifndef BILGE_REPORT_SUPPORT_CAPTURE_H
#define BILGE_REPORT_SUPPORT_CAPTURE_H

#include "report/support/pool.h"

#include <stdio.h>

struct capture {
    FILE *stream;
    char *bytes;
    size_t size;
};

FILE *capture_start(struct capture *capture);
const char *capture_end(struct capture *capture, struct pool *pool);

#endif
