/* Reads the text of kernel files, and names them, without libc's locale or errno.
 * Context: anywhere; scan_file inside arena_try. */
#ifndef BILGE_BASE_SCAN_H
#define BILGE_BASE_SCAN_H

#include "base/vector.h"

/* Reads a whole file and closes it. `file` may be an error. NULL on failure. */
char *scan_file(struct arena *arena, long file);

/* The names of a directory's entries that are numbers. Closes it. False on failure. */
bool scan_numbered_entries(long directory, struct indexes *numbers);

/* Cuts the first line off the text. NULL at the end. */
char *scan_line(char **text);

/* Skips blanks, then reads lower-case digits. */
uint64_t scan_number(const char **text, unsigned base);

/* The number after the first `label` in the text, or `absent`. The text may be NULL. */
uint64_t scan_field(const char *text, const char *label, unsigned base, uint64_t absent);

struct numbered_path {
    char text[64];
};

struct numbered_path numbered_path(const char *before, uint32_t number, const char *after);

#endif
