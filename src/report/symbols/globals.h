/* Names the variable that lies at an address in a module's data. */
#ifndef BILGE_REPORT_SYMBOLS_GLOBALS_H
#define BILGE_REPORT_SYMBOLS_GLOBALS_H

#include "report/symbols/debug_info.h"

/* "clients" or "server.db[3]", or NULL. Sets `file` if the debug information has it. */
const char *find_global(struct pool *pool, struct debug_info *info, uint64_t address,
                        const char **file);

#endif
