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
    uint8_t pages[PAGEMAP_BATCH]; /* what is known of each */
};

void pagemap_open(struct pagemap *map);
void pagemap_close(struct pagemap *map);

/* The first stretch of `range` on written pages; empty, at the end of `range`, if there is none. */
struct range pagemap_first_written(struct pagemap *map, struct range range);

/* Whether a page of private memory with no file is known to be present or untouched, and so no
 * guard. `end` is how far the caller will go on asking. */
bool pagemap_is_ordinary(struct pagemap *map, uintptr_t page, uintptr_t end);

/* Which of `count` pages are mapped or in swap, a file's too. False if that cannot be told. */
bool pagemap_find_present(long file, uintptr_t start, size_t count, bool *present);

/* For memory that has no file behind it, a source that also knows shared pages. */
void pagemap_open_resident(struct pagemap *map);

#endif
