/* Which pages of private memory the process has written, so that a scan can skip the rest.
 * Context: a worker or the snapshot; pagemap_open_resident opens no descriptor, so anywhere. */
#ifndef BILGE_OS_PAGEMAP_H
#define BILGE_OS_PAGEMAP_H

#include "base/range.h"

enum { PAGEMAP_BATCH = 512 };

enum pagemap_source {
    PAGEMAP_EXACT,
    PAGEMAP_RESIDENT, /* after a change of user, provided that there is no swap */
    PAGEMAP_UNKNOWN,  /* every page counts as written */
};

struct pagemap {
    enum pagemap_source source;
    long file;
    struct range batch;
    bool written[PAGEMAP_BATCH];
};

void pagemap_open(struct pagemap *map);
void pagemap_close(struct pagemap *map);

/* The first stretch of `range` on written pages; empty, at the end of `range`, if there is none. */
struct range pagemap_first_written(struct pagemap *map, struct range range);

/* For memory that has no file behind it, a source that also knows shared pages. */
void pagemap_open_resident(struct pagemap *map);

#endif
