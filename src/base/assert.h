/* Invariants. Only the checking build tests them; elsewhere they are compiled and dropped.
 * Context: anywhere. */
#ifndef BILGE_BASE_ASSERT_H
#define BILGE_BASE_ASSERT_H

#include <stdbool.h>

#ifndef BILGE_CHECKING
#define BILGE_CHECKING false
#endif

/* Prints the condition, and kills the process, even from a snapshot. */
_Noreturn void assertion_failed(const char *condition, const char *file, unsigned line);

#define ASSERT(condition)                                                                          \
    (BILGE_CHECKING && !(condition) ? assertion_failed(#condition, __FILE__, __LINE__) : (void)0)

#endif
