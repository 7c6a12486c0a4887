/* Statements, known by their text, which outlasts their line numbers. They are split by punctuation
 * alone, so that compilers agree although they give a long call different lines. */
#ifndef BILGE_REPORT_SYMBOLS_STATEMENTS_H
#define BILGE_REPORT_SYMBOLS_STATEMENTS_H

#include "report/model/model.h"

struct statements;

struct statement {
    uint32_t hash; /* of its text without blanks */
    uint32_t last_line;
    /* Those of its function, itself among them. They lie between two closing braces in the first
     * column, so where functions are indented, those of their neighbours are here too. */
    const struct statement *first, *last;
};

struct statements *statements_new(struct pool *pool);

/* NULL unless the source that the module was built from is at hand. */
const struct statement *statement_at(struct statements *statements, const struct module *module,
                                     const struct place *place);

#endif
