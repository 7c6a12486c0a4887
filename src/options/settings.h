/* The `name=value` lists of BILGE_OPTIONS and LSAN_OPTIONS, and their values. Context: anywhere. */
#ifndef BILGE_OPTIONS_SETTINGS_H
#define BILGE_OPTIONS_SETTINGS_H

#include "text/text.h"

struct setting {
    char *name;  /* NULL at the end of the list */
    char *value; /* NULL if there was no `=` */
};

/* Cuts the next setting out of `*cursor`. A value may be wrapped in ' or ", inside which that
 * quote is doubled. Fails, with the name set, if a quote is left open. */
bool setting_next(char **cursor, const char *separators, struct setting *setting);

/* Appends a setting that setting_next reads back, after a colon if `text` is not empty. */
void setting_format(struct text_buffer *text, const char *name, const char *value);

bool setting_parse_flag(const char *value, bool *flag);

struct setting_unit {
    const char *suffix; /* in any case; NULL ends a list */
    uint64_t scale;
};

/* A decimal number and one of `units`, or no unit if that is NULL. */
bool setting_parse_number(const char *value, const struct setting_unit *units, uint64_t *number);

/* How many slips of the fingers lie between two short words, or SIZE_MAX if too many. */
size_t setting_distance(const char *typed, const char *known);

#endif
