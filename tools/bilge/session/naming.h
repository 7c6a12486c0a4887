/* Names for reports that must not replace another process's. */
#ifndef BILGE_TOOLS_SESSION_NAMING_H
#define BILGE_TOOLS_SESSION_NAMING_H

#include "report/support/pool.h"

#include <stdbool.h>
#include <stdint.h>

/* The pattern that expands to this very path. */
const char *name_as_pattern(struct pool *pool, const char *path);

/* Whether nothing has the name, or else a file written since `own_since_ns`, which is in
 * nanoseconds since 1970. With OS_FOREVER no file is one's own. */
bool name_is_available(const char *path, uint64_t own_since_ns);

/* leaks.json becomes leaks.PID.json, or leaks.PID-2.json if that is not available, and so on. */
const char *name_with_pid(struct pool *pool, const char *path, uint32_t pid, uint64_t own_since_ns);

/* Whether each writer takes the name over: that of a device or pipe, or of metrics, which state
 * the present and would be scraped for ever. */
bool name_is_taken_over(const char *path, bool refreshed);

#endif
