/* The functions, inlined ones too, that a return address lies in. */
#ifndef BILGE_REPORT_SYMBOLS_PLACES_H
#define BILGE_REPORT_SYMBOLS_PLACES_H

#include "report/symbols/debug_info.h"
#include "report/symbols/sources.h"

/* Gives the frame at least one place. `info` may be NULL. */
void find_places(struct pool *pool, struct sources *sources, struct debug_info *info,
                 struct frame *frame);

/* Valgrind keeps a symbol's version and suffix, chooses another of its aliases, and leaves inlined
 * functions unmangled. */
void find_valgrind_places(struct pool *pool, struct sources *sources, struct debug_info *info,
                          struct frame *frame);

/* The symbol itself if it is not mangled. */
const char *symbol_demangled(struct pool *pool, const char *symbol);

#endif
