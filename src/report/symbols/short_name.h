/* A C++ function's name in a form that compilers and standard libraries agree on. */
#ifndef BILGE_REPORT_SYMBOLS_SHORT_NAME_H
#define BILGE_REPORT_SYMBOLS_SHORT_NAME_H

#include "report/support/pool.h"

/* "app::Store::load(char_const*)". It has no return type, template arguments or blanks, and its
 * parameters' types have no scope. A lambda is the "operator()" of the function around it. Lambdas
 * and function templates have no parameters, since those may be types that a compiler names. */
const char *short_name(struct pool *pool, const char *demangled);

/* Where the function's own name starts in a short name, and where its parameters do, or it ends. */
const char *short_name_base(const char *name);
const char *short_name_parameters(const char *name);

#endif
