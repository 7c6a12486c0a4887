/* What programs ask an allocator about itself, answered for the real heap.
 * Context: a thread of the program. */
#ifndef BILGE_MALLOC_HEAP_FIGURES_H
#define BILGE_MALLOC_HEAP_FIGURES_H

#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>

struct mallinfo2 heap_figures(void);

/* In the forms of glibc's malloc_info and malloc_stats. */
void heap_figures_as_xml(FILE *stream);
void heap_figures_as_text(FILE *stream);

/* Returns free pages to the system, and says whether there were any. */
bool heap_trim(void);

/* jemalloc's mallctlbymib. Everything can be read, but a new value for anything but the statistics'
 * epoch is accepted and not applied: threads, hooks or arenas of the program's choosing would take
 * the heap out of bilge's hands. */
int heap_control(const size_t *mib, size_t length, void *old, size_t *old_size, void *value,
                 size_t size);

#endif
