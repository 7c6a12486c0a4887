/* The options of Valgrind's that bilge does not act on, and why. */
#ifndef BILGE_TOOLS_VALGRIND_OTHER_OPTIONS_H
#define BILGE_TOOLS_VALGRIND_OTHER_OPTIONS_H

#include <stdbool.h>

/* It tunes Valgrind's own machinery, or has a value that asks for nothing. */
bool option_has_no_bearing(const char *name, const char *value);

/* It tunes a check that bilge does not make at all, as the log's first line says. */
bool option_tunes_other_check(const char *name);

/* Why any other value is refused, or NULL for an option that is not of that kind. */
const char *option_refusal(const char *name);

#endif
