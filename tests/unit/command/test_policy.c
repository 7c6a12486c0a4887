#include "report/policy/policy.h"

#include <criterion/criterion.h>
#include <string.h>

static struct failure failure;

static bool read_policy(struct policy *policy, bool strict, const char *fail_on, const char *allow)
{
    struct policy_options options = { &fail_on, &allow, fail_on != NULL, allow != NULL, strict };
    return policy_from_options(policy, &options, &failure);
}

#define USERS(what, ...)                                                                           \
    {                                                                                              \
        .kind = GATE_##what, .owner = OWNER_USER, __VA_ARGS__                                      \
    }
#define SYSTEMS(what)                                                                              \
    {                                                                                              \
        .kind = GATE_##what, .owner = OWNER_SYSTEM                                                 \
    }
#define IS(what) .baseline.state = BASELINE_##what

/* A letter of `letters` for each of these, in order. */
static const struct {
    bool strict;
    const char *fail_on, *allow;
} columns[] = {
    { false, NULL, NULL },
    { true, NULL, NULL },
    { false, "possible,system,killed", NULL },
    { false, "cut-short,streams", "growth" },
    { true, NULL, "leaks,streams,bad-frees,killed" },
};

static const char letters[] = "FglskS"; /* fails, grown, listed, system, known, suppressed */

static const struct {
    const char *standings;
    enum gate_kind kind; /* in the first column */
    struct facts facts;
} rows[] = {
    { "FFFFl", GATE_LEAKS, USERS(LEAKS) },
    { "FFFFl", GATE_LEAKS, USERS(LEAKS, IS(NEW)) },
    { "FFFFl", GATE_LEAKS, { GATE_LEAKS, OWNER_CUT_OFF } },
    { "FFFFl", GATE_LEAKS, { GATE_LEAKS, OWNER_UNKNOWN_CODE } },
    { "kkkkk", GATE_LEAKS, USERS(LEAKS, IS(KNOWN)) },
    { "FFFgF", GATE_GROWTH, USERS(LEAKS, IS(GROWN)) },
    { "lllll", GATE_LEAKS, USERS(LEAKS, .has_suppressed_root = true) },
    { "ssFss", GATE_SYSTEM, SYSTEMS(LEAKS) },
    { "lFlFF", GATE_CUT_SHORT, USERS(LEAKS, .is_cut_short = true) },
    { "lFlFF", GATE_CUT_SHORT, USERS(STREAMS, .is_cut_short = true) },
    { "kkkkk", GATE_CUT_SHORT, USERS(LEAKS, .is_cut_short = true, IS(KNOWN)) },
    { "gFggF", GATE_GROWTH, USERS(LEAKS, .is_cut_short = true, IS(GROWN)) },
    { "FFFFl", GATE_STREAMS, USERS(STREAMS) },
    { "FFFgg", GATE_GROWTH, USERS(STREAMS, IS(GROWN)) },
    { "lFlFl", GATE_STREAMS, USERS(STREAMS, .is_beyond_baseline = true, IS(NEW)) },
    { "ssFss", GATE_SYSTEM, SYSTEMS(STREAMS) },
    { "FFFFl", GATE_BAD_FREES, USERS(BAD_FREES) },
    { "SSSSS", GATE_BAD_FREES, USERS(BAD_FREES, .is_suppressed = true) },
    { "llFll", GATE_POSSIBLE, USERS(POSSIBLE) },
    { "ssFss", GATE_SYSTEM, SYSTEMS(POSSIBLE) },
    { "lFFll", GATE_KILLED, USERS(KILLED) },
    { "kkkkk", GATE_KILLED, USERS(KILLED, IS(KNOWN)) },
    { "sssss", GATE_SYSTEM, SYSTEMS(KILLED) },
    { "FFFFF", GATE_UNCHECKED, USERS(UNCHECKED) },
    { "FFFFF", GATE_UNCHECKED, USERS(UNCHECKED, .has_unknown_roots = true) },
    { "lllll", GATE_UNCHECKED, USERS(UNCHECKED, .is_turned_off = true) },
    { "sssss", GATE_SYSTEM, SYSTEMS(UNCHECKED) },
    { "lllll", GATE_NOTES, USERS(NOTES) },
};

Test(policy, each_finding_has_its_standing)
{
    for (size_t column = 0; column < sizeof columns / sizeof *columns; column++) {
        struct policy policy;
        cr_assert(read_policy(&policy, columns[column].strict, columns[column].fail_on,
                              columns[column].allow));
        for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
            struct judgement judgement = policy_judge(policy, &rows[row].facts);
            cr_expect_eq(letters[judgement.standing], rows[row].standings[column],
                         "row %zu, column %zu", row, column);
            cr_expect(column > 0 || judgement.kind == rows[row].kind, "row %zu", row);
        }
    }
}

Test(policy, a_run_has_one_verdict)
{
    static const struct {
        int status;
        const char *line;
        struct tally tally;
    } runs[] = {
        { 0, "gate passed", { .runs = 1 } },
        { 23, "gate failed: 1 leak", { .failing[GATE_LEAKS] = 1 } },
        { 23, "gate failed: 2 new leaks", { .failing[GATE_LEAKS] = 2, .has_baseline = true } },
        { 23, "gate failed: 1 known leak has grown", { .failing[GATE_GROWTH] = 1 } },
        { 23, "gate failed: 1 lost stream", { .failing[GATE_STREAMS] = 1, .is_blind = true } },
        { 125, "gate failed: 1 process not checked", { .failing[GATE_KILLED] = 1 } },
        { 23,
          "gate failed: 1 bad free, 3 processes not checked",
          { .failing = { [GATE_BAD_FREES] = 1, [GATE_KILLED] = 1, [GATE_UNCHECKED] = 2 } } },
        { 125, "gate failed: none of your code was checked. Put", { .is_blind = true } },
        { 125, "gate failed: the disk is full", { .trouble = "the disk is full" } },
        { 77, "gate failed: the command failed", { .command_status = 77, .is_blind = true } },
        { 3,
          "gate failed: the command failed; 1 leak",
          { .failing[GATE_LEAKS] = 1, .command_status = 3 } },
    };
    struct pool *pool = pool_new();
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) {
        struct verdict verdict = policy_conclude(pool, &runs[i].tally);
        cr_expect_eq(verdict.status, runs[i].status, "%s", runs[i].line);
        cr_expect_eq(strstr(verdict.line, runs[i].line), verdict.line, "%s", verdict.line);
        cr_expect_eq(verdict.reason_count == 0, verdict.status == 0);
    }
    pool_free(pool);
}

Test(policy, a_bad_list_of_kinds_is_refused)
{
    struct policy policy;
    const char *const lists[] = { "leak", "leaks,", "", "leaks, growth", "unchecked" };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        cr_assert_not(read_policy(&policy, false, NULL, lists[i]));
        cr_assert(strstr(failure.text, "'allow' needs some of leaks, growth"), "%s", failure.text);
    }
    cr_assert_not(read_policy(&policy, false, "killed,growth", "growth"));
    cr_assert(strstr(failure.text, "both name 'growth'"));
}
