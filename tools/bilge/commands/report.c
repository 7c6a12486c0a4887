/* `bilge report`: renders, merges and compares saved records. */
#include "report/load/load.h"
#include "tools/bilge/commands/command.h"

#include <fnmatch.h>

static bool load_records(struct session *session, const char *const *paths, struct failure *failure)
{
    struct report *report = session->report;
    const struct scope *scope = &session->options->scope;
    if (!scope->only.count && !scope->skip.count && !scope->system)
        report->settings.is_users = NULL; /* as it was when the record was saved */
    for (; *paths; paths++)
        if (!report_load_file(report, *paths, failure))
            return false;
    for (size_t i = 0; i < report->process_count; i++)
        session_judge(session, report->processes[i]);
    return true;
}

/* A saved record is spared: it may be one of the inputs. */
static int refuse(const struct options *options, const struct failure *failure)
{
    struct options rest = *options;
    rest.outputs.count = 0;
    for (size_t i = 0; i < options->outputs.count; i++)
        if (fnmatch("*.bilge", options->outputs.items[i], FNM_CASEFOLD) != 0)
            rest.outputs.items[rest.outputs.count++] = options->outputs.items[i];
    complain("%s", failure->text);
    if (options->gate)
        conclude_unstarted_gate(&rest, NULL, STATUS_TROUBLE, failure->text);
    return STATUS_TROUBLE;
}

static int conclude(struct session *session)
{
    return session_conclude(session, report_failure_status(session->report));
}

/* The same suppressions apply to both records, or each would look like a fix. */
static int conclude_comparing(struct session *session)
{
    struct options options = *session->options;
    options.outputs.count = 0;
    options.baseline = NULL;
    options.update_baseline = options.prune_baseline = false;
    struct session earlier;
    struct failure failure;
    if (!session_open(&earlier, &options, NULL, &failure))
        return refuse(session->options, &failure);
    session->report->earlier = earlier.report;
    int status = load_records(&earlier, (const char *[]){ options.compare, NULL }, &failure)
                     ? conclude(session)
                     : refuse(session->options, &failure);
    session_close(&earlier);
    return status;
}

static int render(struct options *options, char **paths)
{
    if (!*paths)
        return complain("no record was given; `bilge run --output=FILE.bilge` saves one");
    options->gate = options->verdict || options->strict || options->baseline ||
                    options->fail_on.count || options->allow.count;
    struct session session;
    struct failure failure;
    if (!session_open(&session, options, NULL, &failure))
        return refuse(options, &failure);
    int status;
    if (!load_records(&session, (const char *const *)paths, &failure))
        status = refuse(options, &failure);
    else
        status = options->compare ? conclude_comparing(&session) : conclude(&session);
    session_close(&session);
    return status;
}

const struct command command_report = {
    .name = "report",
    .use = FOR_REPORT,
    .operands = "RECORD...",
    .summary = "Render, merge or compare saved .bilge records (- is standard input).",
    .details = "",
    .example = "bilge report --output=leaks.html shard-*.bilge",
    .run = render,
};
