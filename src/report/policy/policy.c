#include "report/policy/policy.h"

#include <string.h>

enum level { COUNTED, LISTED, FAILING };

static const struct {
    const char *name; /* for --fail-on and --allow, or NULL */
    enum level level;
    int status;
    const char *one, *many;
} kinds[GATE_KINDS] = {
    [GATE_LEAKS] = { "leaks", FAILING, VERDICT_LEAKED, "leak", "leaks" },
    [GATE_GROWTH] = { "growth", FAILING, VERDICT_LEAKED, "known leak has grown",
                      "known leaks have grown" },
    [GATE_STREAMS] = { "streams", FAILING, VERDICT_LEAKED, "lost stream", "lost streams" },
    [GATE_MAPPINGS] = { "mappings", FAILING, VERDICT_LEAKED, "lost mapping", "lost mappings" },
    [GATE_THREADS] = { "threads", FAILING, VERDICT_LEAKED, "thread never joined",
                       "threads never joined" },
    [GATE_DESCRIPTORS] = { "descriptors", LISTED, VERDICT_LEAKED, "descriptor left open",
                           "descriptors left open" },
    [GATE_CUT_SHORT] = { "cut-short", LISTED, VERDICT_LEAKED, "leak cut short by exit",
                         "leaks cut short by exit" },
    [GATE_POSSIBLE] = { "possible", COUNTED, VERDICT_LEAKED, "possible leak", "possible leaks" },
    [GATE_SYSTEM] = { "system", COUNTED, VERDICT_LEAKED, "finding in system modules",
                      "findings in system modules" },
    [GATE_BAD_FREES] = { "bad-frees", FAILING, VERDICT_LEAKED, "bad free", "bad frees" },
    [GATE_KILLED] = { "killed", LISTED, VERDICT_UNCHECKED, "process not checked",
                      "processes not checked" },
    [GATE_UNCHECKED] = { NULL, FAILING, VERDICT_UNCHECKED, "process not checked",
                         "processes not checked" },
};

static bool has(unsigned set, enum gate_kind kind)
{
    return set >> kind & 1;
}

static unsigned kinds_at(enum level level)
{
    unsigned set = 0;
    for (enum gate_kind kind = 0; kind < GATE_KINDS; kind++)
        set |= (unsigned)(kinds[kind].level >= level) << kind;
    return set;
}

static bool add_kind(unsigned *set, const char *option, const char *name, size_t length,
                     struct failure *failure)
{
    char known[GATE_KINDS * sizeof ", descriptors"] = "", *end = known;
    for (enum gate_kind kind = 0; kinds[kind].name; kind++) {
        if (strlen(kinds[kind].name) == length && memcmp(kinds[kind].name, name, length) == 0) {
            *set |= 1U << kind;
            return true;
        }
        end = stpcpy(stpcpy(end, kind ? ", " : ""), kinds[kind].name);
    }
    return fail(failure, "option '%s' needs some of %s, not '%.*s'", option, known, (int)length,
                name);
}

static bool add_kinds(unsigned *set, const char *option, const char *const *lists, size_t count,
                      struct failure *failure)
{
    for (size_t i = 0; i < count; i++)
        for (const char *name = lists[i], *end; name; name = *end ? end + 1 : NULL) {
            end = strchrnul(name, ',');
            if (!add_kind(set, option, name, (size_t)(end - name), failure))
                return false;
        }
    return true;
}

bool policy_from_options(struct policy *policy, const struct policy_options *options,
                         struct failure *failure)
{
    unsigned named = 0, allowed = 0;
    if (!add_kinds(&named, "fail-on", options->fail_on, options->fail_on_count, failure) ||
        !add_kinds(&allowed, "allow", options->allow, options->allow_count, failure))
        return false;
    if (named & allowed)
        return fail(failure, "options 'fail-on' and 'allow' both name '%s'",
                    kinds[__builtin_ctz(named & allowed)].name);
    policy->demanded = (named | (options->strict ? kinds_at(LISTED) : 0)) & ~allowed;
    policy->failing = (kinds_at(FAILING) & ~allowed) | policy->demanded;
    return true;
}

bool policy_fails_on(struct policy policy, enum gate_kind kind)
{
    return has(policy.failing, kind);
}

enum gate_kind policy_kind_of(const struct facts *facts)
{
    bool is_lost = facts->kind == GATE_LEAKS || facts->kind == GATE_STREAMS ||
                   facts->kind == GATE_MAPPINGS || facts->kind == GATE_THREADS;
    return is_lost && facts->is_cut_short ? GATE_CUT_SHORT : facts->kind;
}

static struct judgement judged(enum standing standing, enum gate_kind kind, const char *reason)
{
    return (struct judgement){ .standing = standing, .reason = reason, .kind = kind };
}

/* What the reader should know of a finding, whichever side of the line it is on. */
static const char *circumstance(const struct facts *facts, enum gate_kind kind)
{
    if (kind == GATE_CUT_SHORT)
        return "cut short: exit or exec was called before the call that allocated it had returned";
    if (kind == GATE_KILLED)
        return facts->is_surely_killed
                   ? "test suites kill on purpose"
                   : "a crash cannot be told from a kill, and test suites kill on purpose";
    if (facts->has_unknown_roots && kind == GATE_UNCHECKED)
        return "not checked: what it has probably lost may be leaks";
    if (facts->baseline.state == BASELINE_NEW)
        return facts->baseline.detail;
    if (facts->owner == OWNER_CUT_OFF)
        return "the stack is cut off, so it counts as your program's";
    if (facts->owner == OWNER_UNKNOWN_CODE)
        return "some of its code is unknown, so it counts as yours";
    return NULL;
}

struct judgement policy_judge(struct policy policy, const struct facts *facts)
{
    enum gate_kind kind = policy_kind_of(facts);
    bool fails = has(policy.failing, kind), is_systems = facts->owner == OWNER_SYSTEM;
    if (facts->is_suppressed)
        return judged(STANDING_SUPPRESSED, kind, NULL);
    if (kind == GATE_NOTES)
        return judged(STANDING_LISTED, kind, NULL);
    if (facts->is_turned_off)
        return judged(STANDING_LISTED, kind, "its check is turned off");
    if (is_systems &&
        !(fails && has(policy.failing, GATE_SYSTEM) && kinds[kind].status == VERDICT_LEAKED))
        return judged(STANDING_SYSTEM, GATE_SYSTEM, NULL);
    if (facts->has_suppressed_root)
        return judged(STANDING_LISTED, kind, "its owner is suppressed");
    if (facts->baseline.state == BASELINE_KNOWN)
        return judged(STANDING_KNOWN, kind, facts->baseline.detail);
    if (facts->baseline.state == BASELINE_GROWN) {
        fails = has(policy.failing, GATE_GROWTH) && (fails || kind == GATE_LEAKS);
        return judged(fails ? STANDING_FAILS : STANDING_GROWN,
                      kind == GATE_KILLED ? kind : GATE_GROWTH, facts->baseline.detail);
    }
    if (fails && facts->is_beyond_baseline && !has(policy.demanded, kind))
        return judged(STANDING_LISTED, kind, "the baseline's format is too old to hold it");
    const char *reason = circumstance(facts, kind);
    if (!fails && kinds[kind].level == FAILING)
        reason = "--allow names its kind";
    if (!fails && kind == GATE_DESCRIPTORS)
        reason = "see --fail-on=descriptors";
    return judged(fails ? STANDING_FAILS : STANDING_LISTED, is_systems ? GATE_SYSTEM : kind,
                  reason);
}

static void add_reason(struct pool *pool, struct verdict *verdict, int status, const char *reason)
{
    const char *before = !verdict->reason_count                                  ? ": "
                         : verdict->command_status && verdict->reason_count == 1 ? "; "
                                                                                 : ", ";
    verdict->line = pool_format(pool, "%s%s%s", verdict->line, before, reason);
    verdict->status = verdict->status ?: status;
    POOL_APPEND(pool, verdict->reasons, verdict->reason_count) = reason;
}

static const char *blindness(struct pool *pool, const struct tally *tally)
{
    return pool_format(pool,
                       "none of your code was checked%s. Put bilge inside any sudo or container, "
                       "or name installed programs with --only or --system",
                       tally->runs > 1 ? pool_format(pool, " in run %zu of %zu",
                                                     tally->first_blind_run, tally->runs)
                                       : "");
}

/* The first reason gives the status, and the kinds are in an order that puts 23 before 125. */
struct verdict policy_conclude(struct pool *pool, const struct tally *tally)
{
    struct verdict verdict = { .command_status = tally->command_status, .line = "gate failed" };
    if (tally->command_status)
        add_reason(pool, &verdict, tally->command_status, "the command failed");
    for (enum gate_kind kind = 0; kind < GATE_NOTES; kind++) {
        size_t count = tally->failing[kind];
        count += kind == GATE_UNCHECKED ? tally->failing[GATE_KILLED] : 0;
        if (count > 0 && kind != GATE_KILLED)
            add_reason(pool, &verdict, kinds[kind].status,
                       pool_format(pool, "%zu %s%s", count,
                                   kind == GATE_LEAKS && tally->has_baseline ? "new " : "",
                                   count == 1 ? kinds[kind].one : kinds[kind].many));
    }
    if (tally->is_blind && !verdict.status)
        add_reason(pool, &verdict, VERDICT_UNCHECKED, blindness(pool, tally));
    if (tally->trouble && !verdict.status)
        add_reason(pool, &verdict, VERDICT_UNCHECKED, tally->trouble);
    if (!verdict.status)
        verdict.line = "gate passed";
    return verdict;
}
