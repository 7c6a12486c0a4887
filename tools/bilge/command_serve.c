/* What a process without a launcher starts, to have one record turned into a report. */
#include "command.h"
#include "message.h"
#include "report/output.h"
#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *as_pattern(struct arena *arena, const char *path)
{
    char *pattern = ARENA_NEW(arena, char, 2 * strlen(path) + 1);
    for (char *out = pattern; *path; *out++ = *path++)
        if (*path == '%')
            *out++ = '%';
    return pattern;
}

/* leaks.json becomes leaks.PID.json, or leaks.PID-2.json if that pid has been here before. */
static const char *free_name(struct arena *arena, const char *path, uint32_t pid)
{
    const char *dot = strrchr(path, '.');
    if (strcmp(dot, ".gz") == 0)
        dot -= strlen(".pb");
    int stem = (int)(dot - path);
    const char *name = arena_format(arena, "%.*s.%u%s", stem, path, pid, dot);
    for (unsigned turn = 2; access(name, F_OK) == 0; turn++)
        name = arena_format(arena, "%.*s.%u-%u%s", stem, path, pid, turn, dot);
    return name;
}

/* The plain name goes to the command's last report, and to any with %p, but only if it is free. */
static bool write_beside_others(struct session *session, const char *pattern,
                                struct failure *failure)
{
    struct report *report = session->report;
    const struct process *process = report->processes[0];
    const char *plain = output_expand(report->arena, pattern, process);
    struct stat status;
    if (stat(plain, &status) == 0 && !S_ISREG(status.st_mode))
        return report_write(report, pattern, failure);

    const char *own = free_name(report->arena, plain, process->about.pid);
    if (!report_write(report, as_pattern(report->arena, own), failure))
        return false;
    bool entitled = process->about.pid == session->options->command_pid || strstr(pattern, "%p");
    if (entitled && process->purpose == RECORD_FINAL && link(own, plain) == 0)
        unlink(own);
    return true;
}

static void serve_message(struct session *session, struct message *message)
{
    struct answer answer;
    struct process *process = session_take(session, message, &answer);
    if (process) {
        report_add_process(session->report, process);
        /* LeakSanitizer's users who name a log expect nothing on standard error. */
        bool silent = answer.logged || !process_has_news(process);
        if (session->options->outputs.count > 0 || !silent)
            session_conclude(session, false);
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
