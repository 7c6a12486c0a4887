/* Annotations and a job summary for GitHub Actions. */
#ifndef BILGE_REPORT_LOGS_GITHUB_H
#define BILGE_REPORT_LOGS_GITHUB_H

#include "report/findings/digest.h"
#include "report/support/failure.h"

/* Does nothing outside Actions, or for a run with nothing to point at. Annotations go to standard
 * error, since standard output is the program's. */
bool github_publish(const struct digest *digest, struct failure *failure);

#endif
