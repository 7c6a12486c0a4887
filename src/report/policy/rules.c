/* Judges one process. */
#include "report/policy/state.h"

#include "report/support/file.h"
#include "report/support/printable.h"
#include "text/scope.h"

#include <errno.h>
#include <inttypes.h>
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
    return lines_open_file(&lines, pool, settings->baseline, failure) &&
           baseline_parse(rules->baseline, &lines);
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
    rules->report = rules->namer.report = report;
    rules->settings = *settings;
    report->has_verdict = settings->gate;
    return rules_load_suppressions(rules, failure) && load_baseline(rules, failure) ? rules : NULL;
}

static void fail_if_strict(const struct rules *rules, struct judgement *judgement,
                           enum standing otherwise, const char *reason)
{
    judgement->standing = rules->settings.strict ? STANDING_FAILS : otherwise;
    judgement->reason = reason;
}

/* Past the C library, as in strdup. */
static bool is_from_hiding_library(const struct stack *stack)
{
    for (size_t i = 0; i < stack->frame_count && stack->frames[i]->module; i++)
        if (!module_is_glibc(stack->frames[i]->module))
            return module_hides_pointers(stack->frames[i]->module->path);
    return false;
}

/* Suppressions decide which parts count. A saved excuse is dropped too, to be weighed again under
 * this run's options; a saved verdict of the baseline stands. */
static void judge_by_owner(const struct process *process, struct group *finding)
{
    struct judgement *judgement = &finding->judgement;
    if (judgement->standing == STANDING_GROWN || judgement->standing == STANDING_KNOWN)
        return;
    struct judgement by_owner = judgement_by_owner(finding, process);
    by_owner.rule = judgement->rule;
    if (by_owner.standing != judgement->standing || !judgement->reason)
        *judgement = by_owner;
}

static void judge_finding(const struct rules *rules, const struct process *process,
                          struct group *finding)
{
    struct judgement *judgement = &finding->judgement;
    bool bailed_out = process->about.ending == RECORD_EXITED && process->about.status != 0;
    if (kind_is_lost(finding->kind))
        judge_by_owner(process, finding);
    if (finding->kind == RECORD_STREAM || finding->kind == RECORD_DIRECTORY) {
        if (rules->settings.strict && stack_counts_as_users(finding->stack, process))
            judgement->standing = STANDING_FAILS;
    } else if (judgement->standing == STANDING_GROWN) { /* in a saved record */
        fail_if_strict(rules, judgement, STANDING_GROWN, judgement->reason);
    } else if (judgement->standing != STANDING_FAILS) {
        return;
    } else if (finding->suppressed_by) {
        *judgement = (struct judgement){ STANDING_LISTED, "its owner is suppressed", NULL };
    } else if (is_from_hiding_library(finding->stack)) {
        fail_if_strict(rules, judgement, STANDING_LISTED,
                       "this library stores pointers as offsets, so the blocks may be in use");
    } else if (bailed_out) {
        fail_if_strict(rules, judgement, STANDING_LISTED,
                       "the process bailed out through exit, and may have had no more use for "
                       "the pointer");
    }
}

/* Such a process calls its lost blocks possibly lost, so only having none shows that it is clean.
 */
static void judge_doubt(const struct process *process, struct note *note)
{
    note->judgement = (struct judgement){ .standing = STANDING_LISTED };
    if (process->by_kind[RECORD_POSSIBLE].blocks > 0 && process_has_users_code(process))
        note->judgement =
            (struct judgement){ STANDING_FAILS,
                                "not checked: its possibly lost blocks may be leaks", NULL };
}

/* The member of a cycle that stands for it differs between builds, so the least name is taken. A
 * leak that starts in a system module goes by the first block of the user's that it owns. */
static struct site site_of_finding(struct site_namer *namer, const struct group *finding)
{
    struct site least = site_of(namer, finding->stack);
    for (size_t i = 1; finding->cycle && i <= finding->descendant_count; i++) {
        if (finding[i].cycle != finding->cycle)
            continue;
        struct site site = site_of(namer, finding[i].stack);
        if (site.count && (!least.count || site_compare(&site, &least) < 0))
            least = site;
    }
    const struct group *part = least.count ? NULL : finding_users_part(finding);
    if (part)
        least = site_of(namer, part->stack);
    if (!least.count)
        least = (struct site){ .names = { "[unknown]" }, .count = 1, .module = "[unknown]" };
    return least;
}

static bool concerns_baseline(const struct rules *rules, const struct group *finding)
{
    switch (finding->judgement.standing) {
    case STANDING_FAILS:
    case STANDING_GROWN:
    case STANDING_KNOWN:
        return true;
    case STANDING_LISTED: /* it may be known, but is too doubtful to be added */
        return kind_is_lost(finding->kind) && !finding->suppressed_by &&
               !rules->settings.update_baseline;
    default:
        return false;
    }
}

static void judge_by_entry(const struct rules *rules, struct judgement *judgement,
                           const struct baseline_entry *entry)
{
    if (!entry && judgement->standing != STANDING_LISTED)
        *judgement = (struct judgement){ STANDING_FAILS, "not in the baseline", NULL };
    else if (entry && entry->found.blocks <= entry->most.blocks)
        *judgement = (struct judgement){ STANDING_KNOWN, NULL, NULL };
    else if (entry)
        fail_if_strict(rules, judgement, STANDING_GROWN,
                       pool_format(rules->report->pool,
                                   "%" PRIu64 " blocks, where the baseline has %" PRIu64,
                                   entry->found.blocks, entry->most.blocks));
}

static void apply_baseline(struct rules *rules, struct process *process)
{
    struct report *report = rules->report;
    struct sighting *sightings = POOL_NEW(report->pool, struct sighting, process->finding_count);
    struct group **findings = POOL_NEW(report->pool, struct group *, process->finding_count);
    size_t count = 0;
    for (size_t i = 0; i < process->finding_count; i++) {
        struct group *finding = process->findings[i];
        if (!concerns_baseline(rules, finding))
            continue;
        findings[count] = finding;
        sightings[count++] =
            (struct sighting){ site_of_finding(&rules->namer, finding), finding->retained, NULL };
    }
    (rules->settings.update_baseline ? baseline_learn : baseline_match)(rules->baseline, sightings,
                                                                        count);
    for (size_t i = 0; i < count; i++)
        judge_by_entry(rules, &findings[i]->judgement, sightings[i].entry);
}

static const char *ready_rule(const struct rules *rules, const struct group *finding)
{
    struct pool *pool = rules->report->pool;
    if (finding->suppressed_by)
        return NULL;
    if (strcmp(rules->settings.ready_syntax, "lsan") == 0)
        return lsan_ready_rule(pool, finding->stack);
    enum leak_kinds kind = finding->kind == RECORD_POSSIBLE ? LEAK_POSSIBLE : LEAK_DEFINITE;
    return valgrind_ready_rule(pool, finding->stack, kind, READY_RULE_FRAMES);
}

void rules_apply(struct rules *rules, struct process *process)
{
    if (process->may_be_killed && process->judgement.standing != STANDING_SYSTEM)
        fail_if_strict(rules, &process->judgement, STANDING_LISTED,
                       process->about.ending == RECORD_SIGNALLED
                           ? "test suites kill on purpose"
                           : "a crash cannot be told from a kill, and test suites kill on purpose");

    rules_suppress(rules, process);
    process_settle(rules->report, process);
    for (size_t i = 0; i < process->finding_count; i++)
        judge_finding(rules, process, process->findings[i]);
    for (size_t i = 0; i < process->note_count; i++)
        if (process->notes[i].kind == RECORD_ROOTS_UNKNOWN)
            judge_doubt(process, &process->notes[i]);
    if (rules->baseline)
        apply_baseline(rules, process);
    for (size_t i = 0; rules->settings.ready_syntax && i < process->finding_count; i++)
        process->findings[i]->judgement.rule = ready_rule(rules, process->findings[i]);
}
