/* A write during a snapshot splits a huge page for good, which slows the program, the marker and
 * the next fork. Context: the background thread, without the collector lock. */
#ifndef BILGE_HEAP_HUGE_PAGES_H
#define BILGE_HEAP_HUGE_PAGES_H

#include <stdbool.h>

/* Until this has been called, nothing is joined. Context: a worker. */
void heap_read_huge_page_setting(void);

/* Joins the pages of stretches that are full of small blocks, going on from where the last call
 * ended, until it has been round the heap or `interrupted` says so. */
void heap_restore_huge_pages(bool (*interrupted)(void));

#endif
