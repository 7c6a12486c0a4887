/* Which functions a module has at all, inlined ones too. That tells a rename from a new caller. */
#ifndef BILGE_REPORT_SYMBOLS_FUNCTIONS_H
#define BILGE_REPORT_SYMBOLS_FUNCTIONS_H

#include "report/symbols/debug_info.h"

/* Fills in `module->functions`, unless the module is stripped. */
void list_functions(struct pool *pool, struct debug_info *info, struct module *module);

/* False unless the list shows that it does. `name` has no class or namespace. With parameters, as a
 * short name has them, it stands for that overload alone. */
bool module_lacks_function(const struct module *module, const char *name);

#endif
