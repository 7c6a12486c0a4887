/* A report boiled down for reading: one finding for each cause, in however many processes, with
 * what it owns folded by site. Formats are written from this. Its own strings are printable. */
#ifndef BILGE_REPORT_FINDINGS_DIGEST_H
#define BILGE_REPORT_FINDINGS_DIGEST_H

#include "report/findings/call_list.h"
#include "report/model/model.h"

/* Blocks from one site, under what owns them. */
struct branch {
    enum record_kind kind;
    const struct call_list *calls; /* one of its stacks */
    struct record_amount own, retained;
    struct cycle cycles; /* if `count` is not zero, like cycles that start here, and one loop */
    struct branch *owner;
    struct branch **branches; /* largest first, and no deeper than DIGEST_MAX_DEPTH */
    size_t branch_count;
};

enum { DIGEST_MAX_DEPTH = 6, DIGEST_MAX_EXAMPLES = 4 };

/* The processes in which something happened. */
struct affected_processes {
    const struct process **processes;
    size_t process_count;
    const char **commands; /* distinct and sorted */
    size_t command_count;
};

enum change { CHANGE_UNKNOWN, CHANGE_NEW, CHANGE_MORE, CHANGE_LESS, CHANGE_NONE, CHANGE_FIXED };

struct finding {
    size_t number; /* from 1 */
    struct branch root;
    const struct group *group; /* the largest of the model's findings that it unites */
    /* If the root's stack is wholly the system's, one of the user's under it; else NULL. */
    const struct call_list *users_calls;
    const struct story *story;          /* if it was traced; else NULL */
    const struct call_list *loss_calls; /* where that says it was lost, or NULL */
    struct descriptor_examples {
        const struct descriptor *items[DIGEST_MAX_EXAMPLES];
        size_t count;
    } examples;         /* of its descriptors */
    bool is_probable;   /* possibly lost only because its process has unknown roots */
    bool fails_verdict; /* it fails, and a verdict was asked for */
    struct affected_processes affected;
    struct record_amount reclaimed;
    uint64_t generations[RECORD_GENERATIONS];
    uint32_t fingerprint; /* of its function names, so it survives rebuilds and moved lines */
    const char *identity; /* the same, numbered among the findings that share it */
    enum change change;   /* since `report.earlier` */
    struct record_amount earlier;
};

/* Like notes, or like processes that were not checked. */
struct notice {
    enum record_note_kind kind;
    const char *text; /* or NULL */
    const struct call_list *calls, *other_calls;
    const char *identity;    /* as a finding's; NULL without a stack */
    const struct path *path; /* or NULL */
    uint64_t count;
    struct judgement judgement;
    struct affected_processes affected;
};

/* All the lost blocks, or resources, of one kind from one stack. */
struct stack_total {
    const struct call_list *calls;
    enum record_kind kind;
    struct record_amount amount;
};

struct summary {
    size_t checked, unchecked;
    uint64_t blocks_checked, cycle_count, collections;
    uint64_t by_trigger[RECORD_TRIGGERS], streams_closed;
    struct record_amount by_kind[RECORD_KINDS];
    struct record_amount lost, suppressed, reclaimed;
    uint64_t spilled_bytes, dropped_bytes, freed_bytes; /* which add up to the reclaimed ones */
    uint64_t cold_bytes, disk_bytes;
    struct record_amount probably_lost; /* of the possibly lost, those beside unknown roots */
    enum record_mode mode;              /* the boldest of any process */
    uint64_t max_pause_ns, total_pause_ns;
};

struct digest {
    struct pool *pool;
    const struct report *report;
    struct labeller *labeller;
    /* Lost blocks, streams and resources, possible blocks; in each, what fails, then the largest.
     */
    struct finding **findings;
    size_t finding_count;
    struct table *finding_of_group;
    struct notice **notices;
    size_t notice_count;
    struct stack_total **stack_totals;
    size_t stack_total_count;
    struct summary summary;
    const struct digest *earlier; /* with CHANGE_FIXED on the findings that are gone */
};

/* Lives in `pool`, which should be a short-lived one. */
struct digest *digest_new(struct pool *pool, const struct report *report);

/* The finding that one of `process.findings` became. */
const struct finding *digest_finding_of(const struct digest *digest, const struct group *group);

/* The stack to send the reader to. */
static inline const struct call_list *finding_calls(const struct finding *finding)
{
    return finding->users_calls ? finding->users_calls : finding->root.calls;
}

/* The same, or better: where it was lost. That is no part of its identity. */
static inline const struct call_list *finding_lead(const struct finding *finding)
{
    return finding->loss_calls ? finding->loss_calls : finding_calls(finding);
}

/* Whether a brief report only counts it: under a verdict, the system's findings are no news. */
bool digest_leaves_out(const struct digest *digest, const struct judgement *judgement);

void summary_add(struct summary *summary, const struct process *process);

enum category {
    CATEGORY_LOST,
    CATEGORY_UNCLOSED /* streams and resources */,
    CATEGORY_POSSIBLE,

    CATEGORIES
};

enum category category_of(enum record_kind kind);

/* The start of its command line: the words that fit in `width`, or in a heading. */
const char *process_command(struct pool *pool, const struct process *process, size_t width);
const char *process_title(struct pool *pool, const struct process *process);

#endif
