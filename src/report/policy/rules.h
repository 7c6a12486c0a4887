/* Decides what each finding means for CI: suppressions, then the baseline, then one verdict. */
#ifndef BILGE_REPORT_POLICY_RULES_H
#define BILGE_REPORT_POLICY_RULES_H

#include "report/model/model.h"
#include "report/policy/policy.h"
#include "report/suppressions/suppressions.h"

/* Strings are borrowed. */
struct rules_settings {
    const char *const *suppressions; /* paths */
    size_t suppression_count;
    struct valgrind_view view;
    bool omits_built_in;
    bool judges_every_block;  /* built-in rules apply to blocks that are no findings too */
    const char *ready_syntax; /* "lsan" or "valgrind" for a ready rule with each finding, or NULL */
    bool list_unused;
    const char *baseline;
    bool update_baseline, prune_baseline;
    struct policy_options policy;
    bool gate; /* a verdict is wanted */
};

struct rules;

/* Reads and checks every file, before the program starts. Lives in the report's pool. */
struct rules *rules_load(struct report *report, const struct rules_settings *settings,
                         struct failure *failure);

const struct suppressions *rules_from_files(const struct rules *rules);

/* Answers a RECORD_QUERY, with one byte for each of the process's stacks. */
void rules_answer(struct rules *rules, const struct process *query, uint8_t *reply);

/* Applies the suppressions, the process's own too, settles it, and judges its findings. Call it
 * once for each process, checked or not, when `about` says how it ended. */
void rules_apply(struct rules *rules, struct process *process);

/* After the last process is listed and before the report is written: judges them all in the light
 * of one another, updates or prunes the baseline, adds the closing remarks, and with `gate` sets
 * `report->verdict`. `command_status` is as a shell would give it. */
void rules_conclude(struct rules *rules, int command_status);

/* Afterwards: turns a pass into VERDICT_UNCHECKED. Returns whether the verdict changed. */
bool rules_add_trouble(struct rules *rules, const char *trouble);

#endif
