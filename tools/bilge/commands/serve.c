/* What a process without a launcher starts, to have one record turned into a report. */
#include "report/formats/output.h"
#include "report/support/file.h"
#include "tools/bilge/commands/command.h"
#include "tools/bilge/session/message.h"
#include "tools/bilge/session/metrics_file.h"
#include "tools/bilge/session/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* The plain name goes to the command's report, and to any with %p, but only if it is free. While
 * --every refreshes a report it has its own name too, which shows whose the plain one is. */
static bool write_beside_others(struct session *session, const char *pattern,
                                struct failure *failure)
{
    struct report *report = session->report;
    const struct process *process = report->processes[0];
    const char *plain = output_expand(report->pool, pattern, process);
    bool refreshed = session->options->every, is_final = process->purpose == RECORD_FINAL;
    bool is_command = process->about.pid == session->options->command_pid;
    bool has_pid = strstr(pattern, "%p");
    uint64_t own_since = refreshed ? process->about.started_ns : OS_FOREVER;
    if (!has_pid && !file_is_written_in_place(plain) && name_is_taken_over(plain, refreshed))
        return metrics_file_update(report, plain, failure);
    if (name_is_taken_over(plain, refreshed && is_command) ||
        (refreshed && has_pid && name_is_available(plain, own_since)))
        return report_write(report, pattern, failure);

    const char *own = name_with_pid(report->pool, plain, process->about.pid, own_since);
    if (name_is_taken_over(plain, refreshed) && is_final) {
        unlink(own);
        return true;
    }
    bool has_plain = is_same_file(own, plain);
    if (!report_write(report, name_as_pattern(report->pool, own), failure))
        return false;
    if (has_plain && rename(own, plain) == 0) {
        if (!is_final && link(plain, own) != 0)
            return fail(failure, "cannot link %s: %s", own, strerror(errno));
    } else if ((is_command || has_pid) && (is_final || refreshed) && link(own, plain) == 0 &&
               is_final) {
        unlink(own);
    }
    return true;
}

static void serve_message(struct session *session, struct message *message)
{
    struct answer answer;
    struct process *process = session_take(session, message, &answer);
    if (process) {
        process->run_size = process->about.pid == session->options->command_pid;
        report_add_process(session->report, process);
        /* LeakSanitizer's users who name a log expect nothing on standard error. */
        bool silent = answer.logged || !process_has_news(process);
        if (session->options->outputs.count > 0 || !silent)
            session_conclude(session, 0);
    }
    channel_write(STDIN_FILENO, answer.bytes, answer.size, MESSAGE_PATIENCE_NS);
}

static int serve(struct options *options, char **operands)
{
    if (*operands || isatty(STDIN_FILENO))
        return complain("`" CHANNEL_SERVE_COMMAND "` is for libbilge.so; see `bilge --help`");
    occupy_standard_descriptors();
    /* A verdict and a baseline's upkeep are the business of the launcher, if there ever was one. */
    if (options->update_baseline)
        options->baseline = NULL;
    options->gate = options->update_baseline = options->prune_baseline = false;

    /* Outputs are checked only at start. A process that has since dropped its privileges must still
     * get its answers, and its report on standard error. */
    struct message message = { 0 };
    bool received = message_receive(&message, STDIN_FILENO, NULL) == MESSAGE_COMPLETE;
    size_t output_count = options->outputs.count;
    options->outputs.count = received ? 0 : output_count;

    struct session session;
    struct failure failure;
    bool opened = session_open(&session, options, NULL, &failure);
    options->outputs.count = output_count;
    if (opened) {
        session.write_output = write_beside_others;
        if (received)
            serve_message(&session, &message);
        session_close(&session);
    } else {
        complain("%s", failure.text);
        channel_write(STDIN_FILENO, &(uint8_t){ CHANNEL_BAD_OPTIONS }, 1, MESSAGE_PATIENCE_NS);
    }
    message_free(&message);
    return opened ? 0 : STATUS_TROUBLE;
}

const struct command command_serve = { .name = CHANNEL_SERVE_COMMAND, .run = serve };
