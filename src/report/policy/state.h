/* What rules.c, suppress.c and verdict.c share. */
#ifndef BILGE_REPORT_POLICY_STATE_H
#define BILGE_REPORT_POLICY_STATE_H

#include "report/policy/baseline.h"
#include "report/policy/rules.h"
#include "report/suppressions/suppressions.h"

struct rules {
    struct report *report;
    struct rules_settings settings;
    struct suppressions files, built_in;
    struct table *programs_own; /* the text that a process supplies, to its suppressions */
    struct baseline *baseline;  /* or NULL */
    struct chain_namer namer;
    struct table *renames; /* that have been remarked on */
    struct policy policy;
    struct tally tally;
};

bool rules_load_suppressions(struct rules *rules, struct failure *failure);
void rules_suppress(struct rules *rules, struct process *process);

/* May be repeated. */
void rules_judge(struct rules *rules, struct process *process, bool is_last_time);

#endif
