/* The program's own mprotect, mlock, madvise and mremap on blocks. They must act on plain memory,
 * as in a native run, so the chunks concerned come back from disk and never go there again.
 * Context: a thread of the program, also in a signal handler. */
#ifndef BILGE_PROCESS_HEAP_ADVICE_H
#define BILGE_PROCESS_HEAP_ADVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

/* Before any call that changes what a range of pages is or may do. Keeps errno. */
void heap_advice_before_change(const void *start, size_t size);

/* The same for calls that may leave zeros. Each returns true if it should, but a page could not be
 * brought back and would show the file's bytes. If the call succeeds, the zeros must then be made.
 */
bool heap_advice_before_madvise(const void *start, size_t size, int advice);
bool heap_advice_before_remap(const void *start, size_t old_size, size_t size, int flags,
                              const void *wanted);
bool heap_advice_before_process_madvise(const struct iovec *ranges, size_t count, int advice);

void heap_advice_make_zeros(const void *start, size_t size);

/* `advised` is what process_madvise has returned. */
void heap_advice_make_zeros_in(const struct iovec *ranges, size_t count, ssize_t advised);

#endif
