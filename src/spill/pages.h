/* What lies on the pages of a chunk. Context: a worker of the holder of the collector lock, while
 * the program runs. */
#ifndef BILGE_SPILL_PAGES_H
#define BILGE_SPILL_PAGES_H

#include "heap/lanes.h"

/* The pages on which every slot is written off, or is free in the lanes. Those free slots are put
 * in `hold`, which the caller must release. No page that is away is read. */
void pages_find_lost(size_t index, struct held_slots *hold, struct page_set *lost);

/* The pages that have slots or blocks, in use or not. The rest may hold jemalloc's own words. */
void pages_find_laid_out(size_t index, struct page_set *laid_out);

/* Credits the blocks on lost pages to their stacks, unless that was done when they first left.
 * `image` is the chunk, or a copy. Returns what this process had allocated of them. */
struct record_amount pages_credit(size_t index, const struct page_set *lost, const char *image,
                                  bool to_ledger);

/* Finds the pages of a chunk that have been touched while away. If `blame` is set, the program did
 * that, and the site that lost their blocks hides pointers. Where several sites share a page, it is
 * not known which, and only `blame_all` blames them. */
struct notice_terms {
    long pagemap;
    bool blame, blame_all;
};

void pages_notice_use(size_t index, struct notice_terms terms);

bool page_is_zero(const char *page);

#endif
