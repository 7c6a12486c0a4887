/* The asking end of protocol/inspection.h. The process may be another user's, so nothing that
 * it offers is trusted. */
#ifndef BILGE_TOOLS_SESSION_INSPECTOR_H
#define BILGE_TOOLS_SESSION_INSPECTOR_H

#include "protocol/inspection.h"
#include "tools/bilge/session/session.h"

#include <sys/types.h>

struct inspection {
    pid_t pid;
    int folder;                        /* from procs_open */
    struct inspection_request request; /* but for its magic and serial numbers */
    bool may_be_starting;              /* it is known to be on its way under bilge */
    bool *sent_bad_record;             /* if not NULL, is set when that is the failure */
    /* If set, is called while there is nothing to do but wait. Once it returns false, as it
     * must from then on, the inspection is given up. */
    bool (*meanwhile)(void *context);
    void *context;
};

/* The judged process, not yet listed, under the pid that it has here. A failure is a phrase about
 * "it". */
struct process *inspect(struct session *session, const struct inspection *inspection,
                        struct failure *failure);

#endif
