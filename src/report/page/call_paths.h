/* All the stacks of one finding, boiled down for the flame graph and the filter. */
#ifndef BILGE_REPORT_PAGE_CALL_PATHS_H
#define BILGE_REPORT_PAGE_CALL_PATHS_H

#include "report/findings/digest.h"

#include <jansson.h>

struct call_paths;

/* Of each finding of `source`, which is the digest or its earlier one; in the digest's labels. */
struct call_paths *call_paths_new(const struct digest *digest, const struct digest *source);

/* Members for the finding's entry. */
json_t *call_paths_value(const struct call_paths *paths, const struct finding *finding);

#endif
