/* Closes a run: one verdict for all of its processes, and the upkeep of the rules. */
#include "report/policy/state.h"

#include "report/findings/digest.h"
#include "report/support/printable.h"

#include <string.h>

#define REMARK(rules, ...)                                                                         \
    report_add_remark((rules)->report, pool_format((rules)->report->pool, __VA_ARGS__))

/* Returns whether some process that may be the user's went unchecked, excused or not. */
static bool count_unchecked(struct tally *tally, const struct report *report)
{
    bool missed = false;
    for (size_t p = 0; p < report->process_count; p++) {
        const struct process *process = report->processes[p];
        const struct judgement *judgement = process->unchecked ? &process->judgement : NULL;
        for (size_t i = 0; i < process->note_count; i++)
            if (process->notes[i].judgement.kind == GATE_UNCHECKED)
                judgement = &process->notes[i].judgement;
        if (judgement) {
            tally->failing[judgement->kind] += judgement->standing == STANDING_FAILS;
            missed |= judgement->standing != STANDING_SYSTEM;
        }
    }
    return missed;
}

/* A leak is a finding, however many blocks or processes it has. The other words name things. */
static size_t count_in_verdict(const struct finding *finding)
{
    enum gate_kind kind = finding->group->judgement.kind;
    bool names_things = kind == GATE_STREAMS || kind == GATE_MAPPINGS || kind == GATE_THREADS ||
                        kind == GATE_DESCRIPTORS;
    return names_things && finding->root.own.blocks ? finding->root.own.blocks : 1;
}

static void count_findings(struct tally *tally, const struct report *report)
{
    struct pool *pool = pool_new();
    const struct digest *digest = digest_new(pool, report);
    for (size_t i = 0; i < digest->finding_count; i++) {
        const struct judgement *judgement = &digest->findings[i]->group->judgement;
        if (judgement->standing == STANDING_FAILS)
            tally->failing[judgement->kind] += count_in_verdict(digest->findings[i]);
    }
    for (size_t i = 0; i < digest->notice_count; i++) {
        const struct notice *notice = digest->notices[i];
        tally->failing[notice->judgement.kind] +=
            note_kind_is_bad_free(notice->kind) && notice->judgement.standing == STANDING_FAILS;
    }
    pool_free(pool);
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
static const char *reason_not_to_prune(struct pool *pool, const struct tally *tally, bool missed)
{
    if (tally->command_status)
        return "the command failed";
    if (policy_conclude(pool, tally).status == VERDICT_LEAKED)
        return "the gate failed";
    return missed || tally->is_blind ? "not everything was checked" : NULL;
}

/* Returns whether all that was asked for was done. */
static bool maintain_baseline(struct rules *rules, bool missed)
{
    const struct rules_settings *settings = &rules->settings;
    const char *refusal = settings->prune_baseline
                              ? reason_not_to_prune(rules->report->pool, &rules->tally, missed)
                              : NULL;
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

void rules_conclude(struct rules *rules, int command_status)
{
    const struct rules_settings *settings = &rules->settings;
    struct report *report = rules->report;
    struct tally *tally = &rules->tally;
    if (settings->list_unused)
        list_unused(rules);
    for (size_t i = 0; rules->baseline && !settings->update_baseline && i < report->process_count;
         i++)
        rules_judge(rules, report->processes[i], true);
    if (!settings->gate && !settings->update_baseline && !settings->prune_baseline)
        return;

    tally->command_status = command_status;
    tally->has_baseline = rules->baseline;
    bool missed = count_unchecked(tally, report);
    count_findings(tally, report);
    count_runs(tally, report);
    if (rules->baseline && rules->baseline->is_format_1)
        REMARK(rules, "the baseline has an old format, which lets some new leaks pass; renew it "
                      "with --update-baseline --prune-baseline");
    if (!maintain_baseline(rules, missed))
        tally->trouble = "see the error above";
    if (settings->gate)
        report->verdict = policy_conclude(report->pool, tally);
}

bool rules_add_trouble(struct rules *rules, const char *trouble)
{
    struct report *report = rules->report;
    if (!report->has_verdict || report->verdict.status != VERDICT_PASSED)
        return false;
    rules->tally.trouble = trouble;
    report->verdict = policy_conclude(report->pool, &rules->tally);
    return true;
}
