/* Reads a function's signature from its debug information. */
#ifndef BILGE_REPORT_SYMBOLS_SIGNATURE_H
#define BILGE_REPORT_SYMBOLS_SIGNATURE_H

#include "report/symbols/debug_info.h"

/* `function` may be an inlined call. Each function and unit is read once. */
enum signature find_signature(struct debug_info *info, Dwarf_Die *function);

#endif
