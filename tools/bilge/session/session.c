#include "tools/bilge/session/session.h"

#include "options/lsan_options.h"
#include "report/formats/output.h"
#include "report/live/view.h"
#include "report/load/load.h"
#include "report/logs/github.h"
#include "report/logs/lsan_log.h"
#include "report/policy/policy.h"
#include "report/support/file.h"
#include "report/support/lines.h"
#include "report/support/printable.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int complain(const char *format, ...)
{
    struct failure line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);

    struct pool *pool = pool_new();
    fprintf(stderr, "bilge: %s\n", printable(pool, line.text));
    pool_free(pool);
    return STATUS_TROUBLE;
}

void occupy_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

static bool is_users(const char *path, void *scope)
{
    return scope_is_users(scope, path);
}

static bool replace_output(struct session *session, const char *pattern, struct failure *failure)
{
    return report_write(session->report, pattern, failure);
}

/* Its suppressions hold for the whole tree, wherever each process runs. A relative name that is not
 * found here may be meant for another folder, and is left to the processes. */
static bool read_lsan_variable(struct session *session, struct text_list *suppressions,
                               struct failure *failure)
{
    const char *variable = getenv(LSAN_VARIABLE);
    struct lsan_options lsan;
    struct text_buffer error = TEXT_BUFFER(failure->text);
    text_add(&error, LSAN_VARIABLE ": ");
    char *text = pool_string(session->report->pool, variable ? variable : "");
    if (!lsan_options_parse(&lsan, text, &error) && !session->options->gate)
        return false;
    if (lsan.suppressions && suppressions->count < TEXT_LIST_MAX &&
        (lsan.suppressions[0] == '/' || access(lsan.suppressions, F_OK) == 0))
        suppressions->items[suppressions->count++] = session->lsan_suppressions = lsan.suppressions;
    return true;
}

static bool load_rules(struct session *session, const struct rules_settings *given,
                       struct failure *failure)
{
    const struct options *options = session->options;
    struct text_list *suppressions =
        pool_copy(session->report->pool, &options->suppressions, sizeof options->suppressions);
    if (!given && !read_lsan_variable(session, suppressions, failure))
        return false;
    struct rules_settings settings = {
        .suppressions = suppressions->items,
        .suppression_count = suppressions->count,
        .ready_syntax = options->gen_suppressions,
        .list_unused = options->unused_suppressions,
        .baseline = options->baseline,
        .update_baseline = options->update_baseline,
        .prune_baseline = options->prune_baseline,
        .policy = { options->fail_on.items, options->allow.items, options->fail_on.count,
                    options->allow.count, options->strict },
        .gate = options->gate,
    };
    session->rules = rules_load(session->report, given ? given : &settings, failure);
    return session->rules;
}

static bool load_since(struct session *session, struct failure *failure)
{
    const char *path = session->options->since;
    if (!path)
        return true;
    session->report->since = session->since = report_new(&(struct report_settings){ 0 });
    if (!report_load_file(session->since, path, failure))
        return false;
    for (size_t i = 0; i < session->since->process_count; i++)
        if (session->since->processes[i]->live)
            return true;
    return fail(failure, "%s holds no live heap; `bilge inspect --output=FILE.bilge` saves one",
                path);
}

bool session_open(struct session *session, struct options *options,
                  const struct rules_settings *settings, struct failure *failure)
{
    *session = (struct session){ .options = options,
                                 .write_output = replace_output,
                                 .keep_descriptors = getenv("GITHUB_ACTIONS") };
    for (size_t i = 0; i < options->outputs.count; i++) {
        if (!output_check(options->outputs.items[i], failure))
            return false;
        /* It may lead to /dev/stdout. */
        session->keep_descriptors |= readlink(options->outputs.items[i], &(char){ 0 }, 1) > 0;
    }
    session->report = report_new(&(struct report_settings){
        .show_contents = options->show_contents,
        .show_possible = options->show_possible,
        .show_all = options->show_all,
        .debug_folder = options->debug_folder,
        .wrappers = options->wrappers.items,
        .wrapper_count = options->wrappers.count,
        .is_users = is_users,
        .context = &options->scope,
    });
    session->rule_files = table_new(session->report->pool);
    if (load_rules(session, settings, failure) && load_since(session, failure))
        return true;
    session_close(session);
    return false;
}

/* In the process's folder, or else beside its executable. */
static const char *locate_rule_file(struct pool *pool, const char *name, const char *folder,
                                    const struct process *process)
{
    const char *path = name[0] == '/' ? name : pool_format(pool, "%s/%s", folder, name);
    if (path == name || access(path, F_OK) == 0 || process->module_count == 0)
        return path;
    const struct module *program = process->modules[0];
    int length = (int)(strlen(program->path) - strlen(program->name));
    const char *beside = pool_format(pool, "%.*s%s", length, program->path, name);
    return access(beside, F_OK) == 0 ? beside : path;
}

static void add_rule_file(struct session *session, struct process *process, const char *name,
                          const char *folder)
{
    struct pool *pool = session->report->pool;
    if (!name || process->group_count == 0 ||
        (session->lsan_suppressions && strcmp(name, session->lsan_suppressions) == 0))
        return;
    const char *path = locate_rule_file(pool, name, folder, process);
    void **rules = table_slot(session->rule_files, path, strlen(path));
    if (!*rules) {
        struct failure failure;
        size_t size = 0;
        char *text = file_read(path, LINES_MAX_FILE, &size, &failure);
        if (!text)
            report_add_remark(session->report,
                              pool_format(pool, LSAN_VARIABLE ": %s", failure.text));
        *rules = pool_string(pool, text ? text : "");
        free(text);
    }
    bool has_own = process->rules && *process->rules;
    process->rules = has_own ? pool_format(pool, "%s\n%s", (char *)*rules, process->rules) : *rules;
}

static bool write_lsan_log(struct report *report, const struct process *process,
                           const struct lsan_options *lsan, const char *folder)
{
    const struct lsan_log_settings settings = {
        .log_path = lsan->log_path,
        .folder = folder,
        .log_suffix = lsan->log_suffix,
        .strip_path_prefix = lsan->strip_path_prefix,
        .dedup_token_length = lsan->dedup_token_length,
        .max_leaks = lsan->max_leaks,
        .malloc_context_size = lsan->malloc_context_size,
        .log_exe_name = lsan->log_exe_name,
        .hide_suppressions = !lsan->print_suppressions,
        .hide_summary = !lsan->print_summary,
    };
    struct failure failure;
    return lsan_log_write(report, process, &settings, &failure) || !complain("%s", failure.text);
}

void session_judge(struct session *session, struct process *process)
{
    rules_apply(session->rules, process);
    if (session->on_judged)
        session->on_judged(session, process);
}

/* A harness exports LSAN_OPTIONS for its own program, and they reach every tool that it runs. */
static bool has_users_leak(const struct process *process)
{
    for (size_t i = 0; i < process->finding_count; i++) {
        const struct group *finding = process->findings[i];
        enum standing standing = finding->judgement.standing;
        if (kind_is_lost(finding->kind) && standing != STANDING_SYSTEM &&
            standing != STANDING_SUPPRESSED)
            return true;
    }
    return false;
}

struct process *session_take(struct session *session, const struct message *message,
                             struct answer *answer)
{
    struct report *report = session->report;
    *answer = (struct answer){ 0 };
    struct record record;
    answer->fault = record_read(&record, message->record, message->header.record_size);
    if (answer->fault) {
        complain("process %u sent a bad record: %s", message->header.pid, answer->fault);
        return NULL;
    }
    struct process *process = report_load_process(report, &record);

    const char *folder = message->text;
    size_t folder_size = strlen(folder);
    struct lsan_options lsan;
    struct text_buffer ignored = text_buffer_over(&(char){ 0 }, 1);
    lsan_options_parse(
        &lsan, message->text + folder_size + (folder_size < message->header.text_size), &ignored);
    add_rule_file(session, process, lsan.suppressions, folder);

    bool is_query = record.purpose == RECORD_QUERY;
    answer->size = 1 + (is_query ? process->stack_count : 0);
    uint8_t *bytes = POOL_NEW(report->pool, uint8_t, answer->size);
    answer->bytes = bytes;
    if (is_query)
        rules_answer(session->rules, process, bytes + 1);
    else
        session_judge(session, process);
    bool is_periodic = process->live && record.purpose == RECORD_INTERIM;
    bool leaks = has_users_leak(process);
    answer->logged = !is_query && !is_periodic && lsan.log_path &&
                     (leaks || !process->lost.blocks) &&
                     write_lsan_log(report, process, &lsan, folder);
    bytes[0] = leaks ? CHANNEL_LEAKS : CHANNEL_NO_LEAKS;
    return is_query ? NULL : process;
}

bool process_has_news(const struct process *process)
{
    return process->finding_count > 0 || process->note_count > 0 || process->unchecked;
}

/* Returns whether all were written. A pipe or a device cannot take its output a second time. */
static bool write_outputs(struct session *session, bool is_repeat)
{
    const struct text_list *outputs = &session->options->outputs;
    bool written = true;
    for (size_t i = 0; i < outputs->count; i++) {
        struct failure failure;
        if ((is_repeat && file_is_written_in_place(outputs->items[i])) ||
            session->write_output(session, outputs->items[i], &failure))
            continue;
        written = false;
        if (!is_repeat)
            complain("%s", failure.text);
    }
    return written;
}

static void tell_github(const struct report *report)
{
    struct pool *pool = pool_new();
    struct failure failure;
    if (getenv("GITHUB_ACTIONS") && !github_publish(digest_new(pool, report), &failure))
        complain("%s", failure.text);
    pool_free(pool);
}

int session_conclude(struct session *session, int command_status)
{
    struct report *report = session->report;
    /* A closed pipe or a limit on file size is to be an error, with no half-written file left. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (session->since && report->process_count && !live_has_baseline(report, report->processes[0]))
        report_add_remark(report, "the record that --since names is of another program");
    rules_conclude(session->rules, command_status);

    bool written = write_outputs(session, false);
    if (!written && rules_add_trouble(session->rules, "an output could not be written"))
        write_outputs(session, true);
    if (report->has_verdict)
        tell_github(report);
    /* What could not be written is not lost, and a gate never fails without saying why. */
    if (session->options->outputs.count == 0 || !written) {
        written &= report_print(report, stderr);
    } else if (report->verdict.status != VERDICT_PASSED) {
        for (size_t i = 0; i < report->remark_count; i++)
            complain("%s", report->remarks[i]);
        complain("%s", report->verdict.line);
    }
    return report->verdict.status ?: written ? 0 : STATUS_TROUBLE;
}

void conclude_unstarted_gate(const struct options *options, char **words, int status,
                             const char *trouble)
{
    struct report *report = report_new(&(struct report_settings){ 0 });
    struct tally tally = { .command_status = status == STATUS_TROUBLE ? 0 : status,
                           .trouble = printable(report->pool, trouble) };
    if (words) { /* so that a saved record fails a merge of shards too */
        struct process *command =
            report_unchecked_process(report, (const char *const *)words, NULL, trouble);
        command->about.ending = RECORD_EXITED;
        command->about.status = (uint32_t)status;
        command->run_size = 1;
        command->judgement = (struct judgement){ STANDING_FAILS, .kind = GATE_UNCHECKED };
        report_add_process(report, command);
    }
    report->has_verdict = true;
    report->verdict = policy_conclude(report->pool, &tally);
    struct failure ignored; /* the gate fails already, and has said why */
    for (size_t i = 0; i < options->outputs.count; i++)
        report_write(report, options->outputs.items[i], &ignored);
    tell_github(report);
    report_free(report);
}

void session_close(struct session *session)
{
    report_free(session->report);
    if (session->since)
        report_free(session->since);
}
