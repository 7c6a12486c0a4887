/* The report for a terminal, and its parts, which other formats quote. */
#ifndef BILGE_REPORT_FORMATS_TEXT_H
#define BILGE_REPORT_FORMATS_TEXT_H

#include "report/findings/digest.h"

#include <stdio.h>

struct text_style {
    bool colour;
    bool complete; /* every finding, frame and branch */
};

struct palette {
    const char *failing, *heading, *site, *quiet, *reset;
};

struct palette text_palette(struct text_style style);

/* "held by" a root, then one line for each step to the block. */
void text_path(FILE *stream, const struct digest *digest, const struct palette *ink,
               const char *margin, const struct path *path);

void text_report(FILE *stream, const struct digest *digest, struct text_style style);

/* Without colour, in the digest's pool. */
const char *text_of_finding(const struct digest *digest, const struct finding *finding,
                            bool complete);
const char *text_of_notice(const struct digest *digest, const struct notice *notice);

#endif
