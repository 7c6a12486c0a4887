/* One file of metrics for processes that each have a reporter of their own, as a daemon and its
 * workers do. node_exporter refuses a series that two files hold. */
#ifndef BILGE_SESSION_METRICS_FILE_H
#define BILGE_SESSION_METRICS_FILE_H

#include "report/model/model.h"
#include "report/support/failure.h"

/* Writes the report's one process, and keeps the series of other processes that still run. */
bool metrics_file_update(const struct report *report, const char *path, struct failure *failure);

#endif
