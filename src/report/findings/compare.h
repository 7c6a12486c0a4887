/* Says how each finding has changed between two reports. */
#ifndef BILGE_REPORT_FINDINGS_COMPARE_H
#define BILGE_REPORT_FINDINGS_COMPARE_H

#include "report/findings/digest.h"

void compare_digests(struct digest *now, struct digest *earlier);

#endif
