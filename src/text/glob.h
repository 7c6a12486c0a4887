/* Whole-text patterns: `*` is any run of bytes, slashes included, and `?` is one. Unlike fnmatch
 * this never allocates. Context: anywhere. */
#ifndef BILGE_TEXT_GLOB_H
#define BILGE_TEXT_GLOB_H

#include <stdbool.h>

bool glob_matches(const char *pattern, const char *text);

#endif
