/* One writer for each line of the table in output.c. The caller notices the stream's errors. */
#ifndef BILGE_REPORT_FORMATS_FORMATS_H
#define BILGE_REPORT_FORMATS_FORMATS_H

#include "report/findings/digest.h"

#include <stdio.h>

void write_text(FILE *stream, const struct digest *digest);
void write_json(FILE *stream, const struct digest *digest);
void write_sarif(FILE *stream, const struct digest *digest);
void write_junit(FILE *stream, const struct digest *digest);
void write_html(FILE *stream, const struct digest *digest);
void write_dot(FILE *stream, const struct digest *digest);
void write_pprof(FILE *stream, const struct digest *digest);
void write_prometheus(FILE *stream, const struct digest *digest);
void write_saved(FILE *stream, const struct digest *digest);

#endif
