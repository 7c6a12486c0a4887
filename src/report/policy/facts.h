/* Reads from the model what the policy asks about. Suppressions have been applied. */
#ifndef BILGE_REPORT_POLICY_FACTS_H
#define BILGE_REPORT_POLICY_FACTS_H

#include "report/model/model.h"
#include "report/policy/policy.h"

struct facts facts_of_finding(const struct process *process, const struct group *finding);

/* Judge the process's findings first: whether unknown roots matter depends on them. */
struct facts facts_of_note(const struct process *process, const struct note *note);

struct facts facts_of_unchecked(const struct process *process);

#endif
