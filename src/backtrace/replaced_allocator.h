/* Where a program's own malloc or operator new gets its memory. Calling it to find out could show.
 * Context: the world stopped or the snapshot. */
#ifndef BILGE_BACKTRACE_REPLACED_ALLOCATOR_H
#define BILGE_BACKTRACE_REPLACED_ALLOCATOR_H

#include <stdbool.h>

/* Set once bilge's operators have passed a request on to the ones that they hide. */
extern _Atomic bool replaced_new_is_passed_on __attribute__((visibility("hidden")));

/* Whether one is on no allocation's stack, and its code leads to no allocation of bilge's. */
bool replaced_malloc_bypasses_bilge(void);
bool replaced_new_bypasses_bilge(void);

bool import_takes_pages(const char *name);

struct module;

/* Whether the module's symbols name some other malloc, such as dlmalloc, of which the same is true,
 * and whose code leads to the kernel. */
bool prefixed_malloc_bypasses_bilge(const struct module *module);

#endif
