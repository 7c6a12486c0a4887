/* `bilge report`: renders, merges and compares saved records. */
#include "command.h"
#include "report/load.h"
#include "session.h"

/* `failed` is set if the command of any record failed. */
static bool load_records(struct session *session, const char *const *paths, bool *failed,
                         struct failure *failure)
{
    struct report *report = session->report;
    const struct scope *scope = &session->options->scope;
    if (!scope->only.count && !scope->skip.count && !scope->system)
        report->settings.is_users = NULL; /* as it was when the record was saved */
    for (; *paths; paths++) {
        size_t command = report->process_count;
        if (!report_load_file(report, *paths, failure))
            return false;
        *failed |= command < report->process_count && report->processes[command]->about.status;
    }
    for (size_t i = 0; i < report->process_count; i++)
        session_judge(session, report->processes[i]);
    return true;
}

/* The same suppressions apply to both records, or each would look like a fix. */
static int conclude_comparing(struct session *session, bool program_failed)
{
    struct options options = *session->options;
    options.outputs.count = 0;
    options.baseline = NULL;
    options.update_baseline = options.prune_baseline = false;
    struct session earlier;
    struct failure failure;
    if (!session_open(&earlier, &options, NULL, &failure))
        return complain("%s", failure.text);
    session->report->earlier = earlier.report;
    int status = load_records(&earlier, (const char *[]){ options.compare, NULL }, &(bool){ false },
                              &failure)
                     ? session_conclude(session, program_failed)
                     : complain("%s", failure.text);
    session_close(&earlier);
    return status;
}

static int render(struct options *options, char **paths)
{
    if (!*paths)
        return complain("no record was given; `bilge run --output=FILE.bilge` saves one");
    options->gate = options->verdict || options->strict || options->baseline;
    struct session session;
    struct failure failure;
    if (!session_open(&session, options, NULL, &failure))
        return complain("%s", failure.text);
    int status;
    bool failed = false;
    if (!load_records(&session, (const char *const *)paths, &failed, &failure))
        status = complain("%s", failure.text);
    else
        status = options->compare ? conclude_comparing(&session, failed && options->prune_baseline)
                                  : session_conclude(&session, failed && options->prune_baseline);
    session_close(&session);
    return status;
}

const struct command command_report = {
    .name = "report",
    .use = FOR_REPORT,
    .operands = "RECORD...",
    .summary = "Render, merge or compare saved records, on any machine.",
    .details = "--output=FILE.bilge saves a record. Several are merged; - is standard input.\n"
               "With --verdict, --baseline or --strict, ends as `bilge gate` would.\n",
    .example = "bilge report --output=leaks.html shard-*.bilge",
    .run = render,
};
