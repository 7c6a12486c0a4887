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
    bool has_bad_rules;         /* in such a text */
    struct baseline *baseline;  /* or NULL */
    struct site_namer namer;
};

bool rules_load_suppressions(struct rules *rules, struct failure *failure);
void rules_suppress(struct rules *rules, struct process *process);

#endif
