/* The program's own mprotect, mlock and madvise on blocks. They must act on plain memory, as in a
 * native run, so the chunks concerned come back from disk and never go there again.
 * Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_PROCESS_HEAP_ADVICE_H
#define BILGE_PROCESS_HEAP_ADVICE_H

#include <stddef.h>

/* Before any call that changes what a range of pages is or may do. Keeps errno. */
void heap_advice_before_change(const void *start, size_t size);

/* Around madvise; the second only if it has succeeded. */
void heap_advice_before_madvise(const void *start, size_t size, int advice);
void heap_advice_after_madvise(const void *start, size_t size, int advice);

#endif
