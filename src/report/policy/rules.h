/* Decides what each finding means for CI: suppressions, then the baseline, then one verdict. */
#ifndef BILGE_REPORT_POLICY_RULES_H
#define BILGE_REPORT_POLICY_RULES_H

#include "report/model/model.h"
#include "report/support/failure.h"

/* Each is also the gate's exit status. */
enum verdict { VERDICT_PASSED = 0, VERDICT_LEAKED = 23, VERDICT_UNCHECKED = 125 };

/* Strings are borrowed. */
struct rules_settings {
    const char *const *suppressions; /* paths */
    size_t suppression_count;
    size_t frame_limit; /* Valgrind's --num-callers, or 0: later lines of a rule are dropped */
    const char *ready_syntax; /* "lsan" or "valgrind" for a ready rule with each finding, or NULL */
    bool list_unused;
    const char *baseline;
    bool update_baseline, prune_baseline;
    bool strict;
    bool gate; /* a verdict is wanted: it closes the report, and goes to GitHub Actions */
};

struct rules;

/* Reads and checks every file, before the program starts. Lives in the report's pool. */
struct rules *rules_load(struct report *report, const struct rules_settings *settings,
                         struct failure *failure);

/* Answers a RECORD_QUERY, with one byte for each of the process's stacks. */
void rules_answer(struct rules *rules, const struct process *query, uint8_t *reply);

/* Applies the suppressions, the process's own too, settles it, and judges its findings. Call it
 * once for each process, checked or not, when `about` says how it ended. An unchecked process that
 * the caller has judged STANDING_LISTED, such as one that is still running, stays so. */
void rules_apply(struct rules *rules, struct process *process);

/* After the last process is listed and before the report is written: updates or prunes the
 * baseline and adds the closing remarks. The program's own failure comes before the verdict in the
 * gate's status. Whatever goes wrong here is a remark, and turns a pass into VERDICT_UNCHECKED.
 * The result means nothing without `gate`. */
enum verdict rules_conclude(struct rules *rules, bool program_failed);

#endif
