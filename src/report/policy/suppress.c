/* Applies suppressions to the blocks of a process. */
#include "report/policy/state.h"

#include "report/load/load.h"

#include <string.h>

/* The loader keeps a thread's dynamic TLS in blocks that it frees late. fontconfig links its
 * patterns by offsets, which no scan can follow. */
#define BUILT_IN_RULES LSAN_RULE_PREFIX "*tls_get_addr*\n" LSAN_RULE_PREFIX "/libfontconfig*.so"

static bool parse_text(struct suppressions *set, const char *name, const char *text,
                       struct failure *failure)
{
    struct lines lines;
    return lines_open(&lines, set->pool, name, text, strlen(text), failure) &&
           suppressions_parse(set, &lines);
}

bool rules_load_suppressions(struct rules *rules, struct failure *failure)
{
    struct pool *pool = rules->report->pool;
    rules->programs_own = table_new(pool);
    rules->files.pool = rules->built_in.pool = pool;
    rules->files.view = rules->settings.view;
    for (size_t i = 0; i < rules->settings.suppression_count; i++) {
        struct lines lines;
        if (!lines_open_file(&lines, pool, rules->settings.suppressions[i], failure) ||
            !suppressions_parse(&rules->files, &lines))
            return false;
    }
    return rules->settings.omits_built_in ||
           parse_text(&rules->built_in, "built in", BUILT_IN_RULES, failure);
}

const struct suppressions *rules_from_files(const struct rules *rules)
{
    return &rules->files;
}

struct own_rules {
    struct suppressions set;
    bool valid; /* else the set ends before the bad line */
};

static struct own_rules *own_rules_of(struct rules *rules, const struct process *process)
{
    struct pool *pool = rules->report->pool;
    const char *text = process->rules ?: "";
    void **slot = table_slot(rules->programs_own, text, strlen(text));
    if (!*slot) {
        struct own_rules *own = *slot = POOL_NEW(pool, struct own_rules, 1);
        own->set.pool = pool;
        const char *name = pool_format(pool, "the suppressions of %s",
                                       process->argument_count ? process->command[0] : "?");
        struct failure failure;
        own->valid = parse_text(&own->set, name, text, &failure);
        if (!own->valid) {
            report_add_remark(rules->report, pool_string(pool, failure.text));
            rules->tally.trouble = "see the error above";
        }
    }
    return *slot;
}

static const struct suppression *use_rule(struct rules *rules, struct own_rules *own,
                                          struct stack *stack, unsigned kinds)
{
    if (rules->files.has_valgrind_rules || own->set.has_valgrind_rules)
        report_name_as_valgrind(rules->report, stack);
    else
        report_symbolize(rules->report, stack);
    struct suppression *rule = suppressions_match(&rules->files, stack, kinds)
                                   ?: suppressions_match(&own->set, stack, kinds)
                                   ?: suppressions_match(&rules->built_in, stack, kinds);
    if (rule)
        rule->used = true;
    return rule;
}

void rules_answer(struct rules *rules, const struct process *query, uint8_t *reply)
{
    struct own_rules *own = own_rules_of(rules, query);
    for (size_t i = 0; i < query->stack_count; i++) {
        /* A site's blocks may be of either kind later, and a rule that was not read may name it. */
        reply[i] =
            !own->valid || use_rule(rules, own, query->stacks[i], LEAK_DEFINITE | LEAK_INDIRECT);
    }
}

/* What Valgrind could have called these blocks. */
static unsigned kinds_of(const struct group *group)
{
    switch (group->kind) {
    case RECORD_DIRECT:
        return LEAK_DEFINITE;
    case RECORD_CYCLE: /* it picks any one member as definitely lost */
        return group->cycle && group->cycle->group->owner ? LEAK_INDIRECT : LEAK_DEFINITE;
    case RECORD_INDIRECT:
        return LEAK_INDIRECT;
    case RECORD_POSSIBLE:
        return LEAK_POSSIBLE;
    case RECORD_REACHABLE:
        return LEAK_REACHABLE;
    default:
        return LEAK_DEFINITE | LEAK_REACHABLE;
    }
}

static void suppress(struct group *group, const struct suppression *rule)
{
    /* Each member of a cycle leads to all the others. */
    struct group *top = group->cycle ? group->cycle->group : group;
    if (rule->syntax == SYNTAX_LSAN) {
        group_suppress(top, rule->name, true);
        return;
    }
    group_suppress(group, rule->name, false);
    for (size_t i = 0; group->cycle && i <= top->descendant_count; i++)
        if (top[i].cycle == group->cycle)
            group_suppress(&top[i], rule->name, false);
}

void rules_suppress(struct rules *rules, struct process *process)
{
    struct own_rules *own = own_rules_of(rules, process);
    bool has_rules = rules->files.count || own->set.count;
    for (size_t i = 0; i < process->group_count; i++) {
        struct group *group = &process->groups[i];
        if (group->suppressed_by ||
            !(has_rules || report_shows_kind(rules->report, process, group->kind) ||
              rules->settings.judges_every_block))
            continue;
        const struct suppression *rule = use_rule(rules, own, group->stack, kinds_of(group));
        if (rule)
            suppress(group, rule);
    }
    for (size_t i = 0; i < process->group_count; i++) {
        struct group *group = &process->groups[i];
        for (const struct group *holder = group->holder; holder; holder = holder->owner)
            group_suppress(group, holder->suppressed_by, false);
    }
    for (size_t i = 0; i < process->note_count; i++) {
        struct note *note = &process->notes[i];
        if (note_is_bad_free(note) && note->stack && use_rule(rules, own, note->stack, BAD_FREE))
            note->is_suppressed = true;
    }
}
