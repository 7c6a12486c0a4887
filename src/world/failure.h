/* Why the heap could not be examined. Context: anywhere. */
#ifndef BILGE_WORLD_FAILURE_H
#define BILGE_WORLD_FAILURE_H

enum failure_cause {
    FAILURE_NONE,
    FAILURE_NO_MEMORY,
    FAILURE_NO_PROCFS,
    FAILURE_NO_MAPS,
    FAILURE_DEAF_THREAD,
    FAILURE_SLOW_THREAD,
    FAILURE_STALLED_THREAD,
    FAILURE_NO_SIGNAL,
    FAILURE_GUEST,
    FAILURE_SNAPSHOT_LOST,
    FAILURE_SNAPSHOT_INCOMPLETE, /* it lacked memory that a fork does not copy */
    FAILURE_SUPERSEDED,
};

/* The cause and what to do, for the report. Static. */
const char *failure_cause_text(enum failure_cause cause);

#endif
