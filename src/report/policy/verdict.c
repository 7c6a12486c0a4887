/* Closes a run: one verdict for all of its processes, and the upkeep of the rules. */
#include "report/policy/state.h"

#include "report/logs/github.h"
#include "report/support/printable.h"

#include <string.h>

#define REMARK(rules, ...)                                                                         \
    report_add_remark((rules)->report, pool_format((rules)->report->pool, __VA_ARGS__))

struct tally {
    size_t leaks, bad_frees, unchecked; /* that fail */
    size_t missed;                /* processes of the user's that went unchecked, excused too */
    size_t runs, first_blind_run; /* from 1: the first to check none of the user's code, or 0 */
    bool is_blind;                /* that, or there is no such code in the whole report */
};

static bool fails_in_doubt(const struct process *process)
{
    for (size_t i = 0; i < process->note_count; i++)
        if (process->notes[i].kind == RECORD_ROOTS_UNKNOWN &&
            process->notes[i].judgement.standing == STANDING_FAILS)
            return true;
    return false;
}

static void count_process(struct tally *tally, const struct process *process)
{
    if (fails_in_doubt(process)) {
        tally->unchecked++;
        tally->missed++;
    } else if (process->unchecked) {
        tally->unchecked += process->judgement.standing == STANDING_FAILS;
        tally->missed += process->judgement.standing != STANDING_SYSTEM;
    }
}

/* As the report numbers them: once, however many processes had them. */
static void count_failures(struct tally *tally, const struct digest *digest)
{
    for (size_t i = 0; i < digest->finding_count; i++)
        tally->leaks += digest->findings[i]->group->judgement.standing == STANDING_FAILS;
    for (size_t i = 0; i < digest->notice_count; i++)
        tally->bad_frees += note_kind_is_bad_free(digest->notices[i]->kind) &&
                            digest->notices[i]->judgement.standing == STANDING_FAILS;
}

static bool checked_users_code(struct process *const *processes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!processes[i]->unchecked && process_has_users_code(processes[i]))
            return true;
    return false;
}

/* Each run must have checked some of the user's code. Without the launcher, a descendant saves a
 * record of its own, which may belong to any run. */
static void count_runs(struct tally *tally, const struct report *report)
{
    bool stray_has_users_code = false;
    for (size_t i = 0, size; i < report->process_count; i += size ? size : 1) {
        size = report->processes[i]->run_size;
        tally->runs += size > 0;
        if (size == 0)
            stray_has_users_code |= checked_users_code(&report->processes[i], 1);
        else if (!tally->first_blind_run && !checked_users_code(&report->processes[i], size))
            tally->first_blind_run = tally->runs;
    }
    tally->is_blind = !stray_has_users_code && (tally->runs == 0 || tally->first_blind_run);
}

static void list_unused(struct rules *rules)
{
    size_t unused = 0;
    for (size_t i = 0; i < rules->files.count; i++) {
        const struct suppression *rule = &rules->files.rules[i];
        unused += !rule->used;
        if (!rule->used)
            REMARK(rules, "unused suppression at %s:%zu: %s", rule->file, rule->line,
                   printable(rules->report->pool, rule->name));
    }
    if (!unused)
        REMARK(rules, "every suppression was used");
}

/* An entry that such a run did not see may still leak. */
static const char *reason_not_to_prune(const struct tally *tally, bool program_failed)
{
    if (program_failed)
        return "the command failed";
    if (tally->leaks || tally->bad_frees)
        return "the gate failed";
    return tally->missed || tally->is_blind ? "not everything was checked" : NULL;
}

/* Returns whether all that was asked for was done. */
static bool maintain_baseline(struct rules *rules, const struct tally *tally, bool program_failed)
{
    const struct rules_settings *settings = &rules->settings;
    const char *refusal =
        settings->prune_baseline ? reason_not_to_prune(tally, program_failed) : NULL;
    if (refusal)
        REMARK(rules, "the baseline was not pruned, because %s", refusal);
    bool prune = settings->prune_baseline && !refusal;
    if (!prune && !settings->update_baseline)
        return !refusal;

    struct baseline_changes changes;
    struct failure failure;
    if (!baseline_save(rules->baseline, settings->baseline, prune, &changes, &failure)) {
        REMARK(rules, "the baseline was left as it was: %s", failure.text);
        return false;
    }
    REMARK(rules, "baseline %s: %zu added, %zu raised, %zu removed",
           printable(rules->report->pool, settings->baseline), changes.added, changes.raised,
           changes.removed);
    return !refusal;
}

static const char *add_cause(struct pool *pool, const char *causes, size_t count, const char *one,
                             const char *many)
{
    return count ? pool_format(pool, "%s%s%zu %s", causes, *causes ? ", " : "", count,
                               count == 1 ? one : many)
                 : causes;
}

static const char *verdict_line(const struct rules *rules, const struct tally *tally,
                                enum verdict verdict, bool program_failed)
{
    struct pool *pool = rules->report->pool;
    const char *causes = rules->baseline
                             ? add_cause(pool, "", tally->leaks, "new leak", "new leaks")
                             : add_cause(pool, "", tally->leaks, "leak", "leaks");
    causes = add_cause(pool, causes, tally->bad_frees, "bad free", "bad frees");
    causes =
        add_cause(pool, causes, tally->unchecked, "process not checked", "processes not checked");
    if (program_failed)
        return pool_format(pool, "gate failed: the command failed%s%s", *causes ? "; " : "",
                           causes);
    if (*causes)
        return pool_format(pool, "gate failed: %s", causes);
    if (tally->is_blind)
        return pool_format(
            pool,
            "gate failed: none of your code was checked%s. Put bilge inside any sudo or "
            "container, or name installed programs with --only or --system",
            tally->runs > 1
                ? pool_format(pool, " in run %zu of %zu", tally->first_blind_run, tally->runs)
                : "");
    return verdict == VERDICT_PASSED ? "gate passed" : "gate failed: see the error above";
}

static enum verdict reach_verdict(struct rules *rules, const struct digest *digest,
                                  bool program_failed)
{
    struct report *report = rules->report;
    struct tally tally = { 0 };
    for (size_t i = 0; i < report->process_count; i++)
        count_process(&tally, report->processes[i]);
    count_failures(&tally, digest);
    count_runs(&tally, report);
    bool maintained = maintain_baseline(rules, &tally, program_failed);

    enum verdict verdict = VERDICT_PASSED;
    if (tally.leaks || tally.bad_frees)
        verdict = VERDICT_LEAKED;
    else if (tally.unchecked || tally.is_blind || !maintained || rules->has_bad_rules)
        verdict = VERDICT_UNCHECKED;
    if (!rules->settings.gate)
        return verdict;

    const char *line = verdict_line(rules, &tally, verdict, program_failed);
    struct failure failure;
    if (!github_publish(digest, verdict != VERDICT_PASSED && !program_failed, line, &failure))
        REMARK(rules, "%s", failure.text);
    REMARK(rules, "%s", line);
    return verdict;
}

enum verdict rules_conclude(struct rules *rules, bool program_failed)
{
    const struct rules_settings *settings = &rules->settings;
    if (settings->list_unused)
        list_unused(rules);
    if (!settings->gate && !settings->update_baseline && !settings->prune_baseline)
        return VERDICT_PASSED;
    struct pool *pool = pool_new();
    enum verdict verdict = reach_verdict(rules, digest_new(pool, rules->report), program_failed);
    pool_free(pool);
    return verdict;
}
