/* Judges one process: gathers the facts about each finding, and asks the policy. */
#include "report/policy/state.h"

#include "report/load/load.h"
#include "report/policy/facts.h"
#include "report/support/file.h"
#include "report/support/printable.h"

#include <errno.h>
#include <libiberty/hashtab.h>
#include <string.h>
#include <unistd.h>

/* The allocator and its nearest callers: enough to tell sites apart, and no test's name. */
enum { READY_RULE_FRAMES = 5 };

static bool load_baseline(struct rules *rules, struct failure *failure)
{
    const struct rules_settings *settings = &rules->settings;
    bool changes = settings->update_baseline || settings->prune_baseline;
    if (!settings->baseline)
        return !changes || fail(failure, "--%s-baseline needs --baseline=FILE",
                                settings->update_baseline ? "update" : "prune");
    if (changes && !file_check_writable(settings->baseline, failure))
        return false;
    struct pool *pool = rules->report->pool;
    rules->baseline = baseline_new(pool);
    if (access(settings->baseline, F_OK) != 0 && errno == ENOENT)
        return settings->update_baseline ||
               fail(failure, "the baseline %s does not exist; --update-baseline creates it",
                    printable(pool, settings->baseline));
    struct lines lines;
    if (!lines_open_file(&lines, pool, settings->baseline, failure) ||
        !baseline_parse(rules->baseline, &lines))
        return false;
    /* An update learns whole chains afresh, and saving them replaces the old entries. */
    if (rules->baseline->is_format_1 && settings->update_baseline)
        rules->baseline = baseline_new(pool);
    rules->namer.as_format_1 = rules->baseline->is_format_1;
    return true;
}

struct rules *rules_load(struct report *report, const struct rules_settings *settings,
                         struct failure *failure)
{
    const char *syntax = settings->ready_syntax;
    if (syntax && strcmp(syntax, "lsan") != 0 && strcmp(syntax, "valgrind") != 0) {
        fail(failure, "option 'gen-suppressions' needs lsan or valgrind, not '%s'",
             printable(report->pool, syntax));
        return NULL;
    }
    struct rules *rules = POOL_NEW(report->pool, struct rules, 1);
    rules->report = report;
    rules->namer.pool = report->pool;
    rules->settings = *settings;
    rules->renames = table_new(report->pool);
    if (!policy_from_options(&rules->policy, &settings->policy, failure))
        return NULL;
    report->has_verdict = settings->gate;
    report->settings.show_possible |= policy_fails_on(rules->policy, GATE_POSSIBLE);
    return rules_load_suppressions(rules, failure) && load_baseline(rules, failure) ? rules : NULL;
}

/* What one process puts to the baseline, and where each answer goes. */
struct questions {
    struct pool *scratch;
    struct sighting *sightings;
    struct baseline_answer **answers;
    size_t count;
    uint32_t command;
};

/* Whatever fails or is listed could fail some gate. What is merely counted stays out of the file.
 */
static bool concerns_baseline(const struct rules *rules, struct facts facts)
{
    facts.baseline = (struct baseline_answer){ 0 };
    struct judgement judgement = policy_judge(rules->policy, &facts);
    if (facts.kind >= GATE_UNCHECKED || facts.has_suppressed_root)
        return false;
    bool is_counted = facts.kind == GATE_POSSIBLE && !facts.has_unknown_roots;
    return judgement.standing == STANDING_FAILS ||
           (judgement.standing == STANDING_LISTED && !is_counted);
}

static void add_question(const struct rules *rules, struct questions *questions,
                         const struct facts *facts, struct chain chain, struct record_amount amount,
                         struct baseline_answer *answer)
{
    enum gate_kind kind = rules->baseline->is_format_1 ? facts->kind : policy_kind_of(facts);
    amount.bytes = baseline_counts_bytes(kind) ? amount.bytes : 0;
    questions->answers[questions->count] = answer;
    questions->sightings[questions->count++] =
        (struct sighting){ kind, chain, amount, .command = questions->command };
}

static void gather_questions(struct rules *rules, struct process *process,
                             struct questions *questions)
{
    struct pool *scratch = questions->scratch;
    for (size_t i = 0; i < process->finding_count; i++) {
        struct group *finding = process->findings[i];
        struct facts facts = facts_of_finding(process, finding);
        if (concerns_baseline(rules, facts))
            add_question(rules, questions, &facts,
                         chain_of_finding(&rules->namer, scratch, finding), finding->retained,
                         &finding->baseline);
    }
    for (size_t i = 0; i < process->note_count; i++) {
        struct note *note = &process->notes[i];
        struct facts facts = facts_of_note(process, note);
        if (concerns_baseline(rules, facts))
            add_question(rules, questions, &facts,
                         chain_of_stack(&rules->namer, scratch, note->stack),
                         (struct record_amount){ note->count ?: 1, 0 }, &note->baseline);
    }
    struct facts facts = facts_of_unchecked(process);
    if (process->unchecked && concerns_baseline(rules, facts))
        add_question(rules, questions, &facts, chain_of_program(rules->report->pool, process),
                     (struct record_amount){ 1, 0 }, &process->baseline);
}

static bool is_gone(void *report, const struct stack *stack, const char *name)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        struct module *module = stack->frames[i]->module;
        if (module && module->is_users && !report_module_lacks(report, module, name))
            return false;
    }
    return true;
}

static void remark_on_rename(struct rules *rules, const struct sighting *sighting)
{
    struct pool *pool = rules->report->pool;
    const char *remark =
        pool_format(pool, "the baseline's %s was renamed %s; --update-baseline records that",
                    sighting->old_name, sighting->new_name);
    void **slot = table_slot(rules->renames, remark, strlen(remark));
    if (!*slot)
        report_add_remark(rules->report, remark);
    *slot = slot;
}

static uint32_t hash_command(const struct process *process)
{
    hashval_t hash = 0;
    for (size_t i = 1; i < process->argument_count; i++)
        hash = iterative_hash(process->command[i], strlen(process->command[i]) + 1, hash);
    return hash;
}

static void ask_baseline(struct rules *rules, struct process *process, bool is_last_time)
{
    size_t most = process->finding_count + process->note_count + 1;
    struct pool *scratch = pool_new();
    struct questions questions = { scratch, POOL_NEW(scratch, struct sighting, most),
                                   POOL_NEW(scratch, struct baseline_answer *, most),
                                   .command = hash_command(process) };
    gather_questions(rules, process, &questions);
    if (rules->settings.update_baseline)
        baseline_learn(rules->baseline, questions.sightings, questions.count);
    else
        baseline_match(rules->baseline, questions.sightings, questions.count,
                       &(struct program_names){ is_gone, rules->report });
    for (size_t i = 0; i < questions.count; i++) {
        *questions.answers[i] = questions.sightings[i].answer;
        if (questions.sightings[i].old_name && is_last_time)
            remark_on_rename(rules, &questions.sightings[i]);
    }
    pool_free(scratch);
}

static const char *ready_rule(const struct rules *rules, const struct group *finding)
{
    struct pool *pool = rules->report->pool;
    if (!rules->settings.ready_syntax)
        return finding->judgement.rule; /* from a saved record */
    if (finding->suppressed_by)
        return NULL;
    if (strcmp(rules->settings.ready_syntax, "lsan") == 0)
        return lsan_ready_rule(pool, finding->stack);
    enum leak_kinds kind = finding->kind == RECORD_POSSIBLE ? LEAK_POSSIBLE
                           : finding->kind == RECORD_STREAM ? LEAK_REACHABLE
                                                            : LEAK_DEFINITE;
    return valgrind_ready_rules(rules->report, finding, kind,
                                &(struct valgrind_view){ .callers = READY_RULE_FRAMES });
}

/* bilge 0.1 adopted no stream, mapping or thread, and nothing of a process that called exit with a
 * failure. */
static bool is_beyond_baseline(const struct rules *rules, const struct process *process,
                               const struct facts *facts)
{
    bool exit_failed = process->about.ending == RECORD_EXITED && process->about.status != 0;
    return rules->baseline && rules->baseline->is_format_1 &&
           (facts->kind == GATE_STREAMS || facts->kind == GATE_MAPPINGS ||
            facts->kind == GATE_THREADS || (facts->kind == GATE_LEAKS && exit_failed));
}

void rules_judge(struct rules *rules, struct process *process, bool is_last_time)
{
    if (rules->baseline)
        ask_baseline(rules, process, is_last_time);
    for (size_t i = 0; i < process->finding_count; i++) {
        struct group *finding = process->findings[i];
        struct facts facts = facts_of_finding(process, finding);
        facts.is_beyond_baseline = is_beyond_baseline(rules, process, &facts);
        const char *rule = ready_rule(rules, finding);
        finding->judgement = policy_judge(rules->policy, &facts);
        finding->judgement.rule = rule;
    }
    for (size_t i = 0; i < process->note_count; i++) {
        struct note *note = &process->notes[i];
        struct facts facts = facts_of_note(process, note);
        note->judgement = policy_judge(rules->policy, &facts);
    }
    struct facts facts = facts_of_unchecked(process);
    process->judgement = policy_judge(rules->policy, &facts);
}

void rules_apply(struct rules *rules, struct process *process)
{
    rules_suppress(rules, process);
    process_settle(rules->report, process);
    rules_judge(rules, process, false);
}
