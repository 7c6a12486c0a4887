/* What the gate makes of each finding and of a whole run. Only policy/policy.c decides these. */
#ifndef BILGE_REPORT_MODEL_VERDICT_H
#define BILGE_REPORT_MODEL_VERDICT_H

#include <stddef.h>

enum gate_kind {
    GATE_LEAKS,
    GATE_GROWTH,
    GATE_STREAMS,
    GATE_MAPPINGS,
    GATE_THREADS,
    GATE_DESCRIPTORS,
    GATE_CUT_SHORT,
    GATE_POSSIBLE,
    GATE_SYSTEM,
    GATE_BAD_FREES,
    GATE_KILLED,
    /* No option moves these two. */
    GATE_UNCHECKED,
    GATE_NOTES,
    GATE_KINDS,
};

enum standing {
    STANDING_FAILS,
    STANDING_GROWN,  /* over what the baseline has, and that is allowed */
    STANDING_LISTED, /* does not fail, for the reason given */
    STANDING_SYSTEM, /* wholly in system modules */
    STANDING_KNOWN,  /* in the baseline */
    STANDING_SUPPRESSED,
};

struct judgement {
    enum standing standing;
    const char *reason; /* a phrase, as in "4 blocks, where the baseline has 3" */
    const char *rule;   /* a ready suppression, shown if set; may have several lines */
    enum gate_kind kind;
};

enum baseline_state { BASELINE_UNASKED, BASELINE_NEW, BASELINE_KNOWN, BASELINE_GROWN };

/* A fact that a judgement rests on. A saved record keeps it. */
struct baseline_answer {
    enum baseline_state state;
    const char *detail; /* a phrase, or NULL */
};

enum { VERDICT_PASSED = 0, VERDICT_LEAKED = 23, VERDICT_UNCHECKED = 125 };

struct verdict {
    int status; /* one of those three, or the command's own failure */
    int command_status;
    const char **reasons;
    size_t reason_count;
    const char *line; /* "gate failed: 1 leak, 1 bad free" */
};

#endif
