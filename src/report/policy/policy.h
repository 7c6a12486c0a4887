/* The line between failing and passing. These functions are pure: facts and options in, data out.
 * docs/ci.md gives users the same table. */
#ifndef BILGE_REPORT_POLICY_POLICY_H
#define BILGE_REPORT_POLICY_POLICY_H

#include "report/model/verdict.h"
#include "report/support/failure.h"
#include "report/support/pool.h"

/* Sets of enum gate_kind. */
struct policy {
    unsigned failing;
    unsigned demanded; /* those that an option asks for, and not the defaults alone */
};

struct policy_options {
    const char *const *fail_on, *const *allow; /* each a list with commas */
    size_t fail_on_count, allow_count;
    bool strict;
};

bool policy_from_options(struct policy *policy, const struct policy_options *options,
                         struct failure *failure);

bool policy_fails_on(struct policy policy, enum gate_kind kind);

/* From the least to the most certain to be the user's. */
enum owner { OWNER_SYSTEM, OWNER_CUT_OFF, OWNER_UNKNOWN_CODE, OWNER_USER };

struct facts {
    enum gate_kind kind; /* what was found; never growth, cut-short or system */
    enum owner owner;
    bool is_suppressed;
    bool has_suppressed_root; /* a rule covers the lost block, but not all that it owns */
    bool is_cut_short;
    bool has_unknown_roots;
    bool is_turned_off;      /* of an unchecked process: its own options asked for that */
    bool is_surely_killed;   /* of a killed one: its signal is known */
    bool is_beyond_baseline; /* the baseline's format is too old to hold such a finding */
    struct baseline_answer baseline;
};

/* The kind that a baseline files the finding under. */
enum gate_kind policy_kind_of(const struct facts *facts);

struct judgement policy_judge(struct policy policy, const struct facts *facts);

struct tally {
    size_t failing[GATE_KINDS];
    int command_status;
    bool has_baseline;
    bool is_blind;                /* some run checked none of the user's code */
    size_t runs, first_blind_run; /* from 1 */
    const char *trouble;          /* something that bilge was asked to do, and could not */
};

struct verdict policy_conclude(struct pool *pool, const struct tally *tally);

#endif
