/* One check: examine the heap, explain all that is lost, and deliver the record. It frees nothing.
 * Context: one of bilge's tasks, or a thread of the program. */
#ifndef BILGE_COLLECT_CHECK_H
#define BILGE_COLLECT_CHECK_H

#include "backtrace/depot.h"
#include "collect/recipient.h"
#include "leak/profile.h"
#include "world/activity.h"

struct check_request {
    enum record_ending kind; /* RECORD_RUNNING if the process goes on */
    uint32_t status;
    const struct parking *parking; /* the caller's roots; NULL for its whole stack */
    bool replaces_last;            /* the process goes on, but this is its final record */
    bool precedes_exec;            /* it goes on only if that fails */
    bool is_silent_if_clean;
    /* The caller, parked and with signals blocked, will end the process before another thread runs.
     */
    bool keeps_world_stopped;
    const struct profile_request *profile; /* may be NULL */
    /* If set, takes the record in place of the usual one; it gets none if the check gave way. */
    const struct recipient *recipient;
    unsigned memcheck;   /* a set of enum memcheck_request, or 0 */
    stack_id exit_stack; /* of exec, or of exit with a failure; else STACK_UNKNOWN */
};

/* After a check at the end, nothing more is collected. False if the final record had been delivered
 * already. */
bool check_process(const struct check_request *request);

#endif
