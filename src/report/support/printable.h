/* Names, paths and arguments may hold any bytes. These make them safe to show, by writing the
 * others as \xNN. Each returns its argument if there is nothing to change. */
#ifndef BILGE_REPORT_SUPPORT_PRINTABLE_H
#define BILGE_REPORT_SUPPORT_PRINTABLE_H

#include "report/support/pool.h"

#include <stdio.h>

/* Valid UTF-8. */
const char *valid_utf8(struct pool *pool, const char *text);

/* One line of UTF-8 that is valid in XML and holds nothing that a terminal would obey. */
const char *printable(struct pool *pool, const char *text);

/* One printable word that a shell reads back as it was; with $'...' where it needs escapes. */
const char *shell_quoted(struct pool *pool, const char *word);

/* For text that is printable already, but for its newlines. */
void write_xml_text(FILE *stream, const char *text);

/* Two digits for each byte. */
const char *hexadecimal(struct pool *pool, const void *bytes, size_t size);

#endif
