/* `bilge inspect`: reports on processes that go on running. */
#include "options/settings.h"
#include "report/formats/live.h"
#include "report/formats/output.h"
#include "report/support/printable.h"
#include "report/support/progress.h"
#include "tools/bilge/commands/command.h"
#include "tools/bilge/session/inspector.h"
#include "tools/bilge/session/procs.h"

#include "report/load/load.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool is_under_bilge(int folder)
{
    return procs_presence(folder) >= PRESENCE_STOPPED;
}

static int list_processes(void)
{
    struct pool *pool = pool_new();
    size_t count = 0;
    for (const pid_t *pid = procs_numbered(pool, AT_FDCWD, "/proc"); *pid; pid++) {
        int folder = procs_open(*pid);
        if (is_under_bilge(folder) && !procs_is_bilge(*pid)) {
            if (count++ == 0)
                printf("%8s %8s %10s  %s\n", "PID", "PARENT", "RESIDENT", "COMMAND");
            printf("%8d %8" PRIu64 " %7" PRIu64 " kB ", *pid, procs_status(folder, "PPid:"),
                   procs_status(folder, "VmRSS:"));
            for (const char **word = procs_command(pool, folder); *word; word++)
                printf(" %s", printable(pool, *word));
            putchar('\n');
        }
        close(folder);
    }
    pool_free(pool);
    if (count == 0)
        complain("no process that you may inspect is running under bilge; start one with "
                 "`bilge run -- PROGRAM`");
    return 0;
}

/* One that cannot be inspected is listed with the cause, unless it has ended or is bilge's own. */
static void inspect_descendant(struct session *session, struct inspection inspection, pid_t pid)
{
    struct report *report = session->report;
    struct failure failure;
    inspection.pid = pid;
    inspection.folder = procs_open(pid);
    struct process *process = inspect(session, &inspection, &failure);
    if (!process && procs_presence(inspection.folder) != PRESENCE_GONE) {
        process = report_unchecked_process(report, procs_command(report->pool, inspection.folder),
                                           NULL, failure.text);
        process->about.pid = (uint32_t)pid;
        process->about.ppid = (uint32_t)procs_status(inspection.folder, "PPid:");
        session_judge(session, process);
    }
    if (process)
        report_add_process(report, process);
    close(inspection.folder);
}

/* With --tree, the root need not be under bilge itself, as a container's first process may not. */
static bool gather(struct session *session, const struct inspection *inspection,
                   struct failure *failure)
{
    struct report *report = session->report;
    bool tree = session->options->tree;
    const pid_t *family = tree ? procs_tree(report->pool, inspection->pid) : (pid_t[]){ 0, 0 };
    struct process *root = inspect(session, inspection, failure);
    if (root)
        report_add_process(report, root);
    else if (procs_presence(inspection->folder) != PRESENCE_WITHOUT_BILGE)
        return false;
    for (const pid_t *pid = family + 1; *pid; pid++)
        if (!procs_is_bilge(*pid))
            inspect_descendant(session, *inspection, *pid);
    for (size_t i = 0; !root && i < report->process_count; i++)
        root = report->processes[i]->unchecked ? NULL : report->processes[i];
    return root;
}

static int cannot_inspect(const struct inspection *inspection, const struct failure *failure)
{
    return complain("cannot inspect process %d: %s", inspection->pid, failure->text);
}

static int inspect_once(struct session *session, const struct inspection *inspection)
{
    struct failure failure;
    if (!gather(session, inspection, &failure))
        return cannot_inspect(inspection, &failure);
    int status = session_conclude(session, 0);
    const struct process *first = session->report->processes[0];
    if (first->about.pid != (uint32_t)inspection->pid || !first->unchecked)
        return status;
    return complain("process %d was not checked: %s", inspection->pid, first->unchecked);
}

static bool show_table(struct report *report)
{
    struct winsize screen = { .ws_row = 16, .ws_col = 1000 }, real;
    bool is_terminal = is_capable_terminal(stdout);
    if (is_terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &real) == 0 && real.ws_row && real.ws_col)
        screen = real;
    struct pool *pool = pool_new();
    fputs(is_terminal ? "\033[H\033[J" : "", stdout);
    text_watch_table(stdout, digest_new(pool, report), screen.ws_row, screen.ws_col);
    fputs(is_terminal ? "" : "\n", stdout);
    pool_free(pool);
    return fflush(stdout) == 0;
}

/* Returns -1 to go on, or the exit status. */
static int watch_round(struct session *session, const struct inspection *inspection, bool is_first)
{
    struct failure failure;
    if (!gather(session, inspection, &failure)) {
        if (is_first || procs_presence(inspection->folder) != PRESENCE_GONE)
            return cannot_inspect(inspection, &failure);
        complain("process %d has ended", inspection->pid);
        return 0;
    }
    if (session->options->outputs.count > 0 && session_conclude(session, 0) != 0)
        return STATUS_TROUBLE;
    return show_table(session->report) ? -1 : complain("cannot write: %s", strerror(errno));
}

/* Each round has a session of its own, so that memory stays level. The first is the baseline. */
static int watch(struct session *first, const struct inspection *inspection)
{
    struct options options = *first->options;
    options.since = NULL;
    setvbuf(stdout, NULL, _IOFBF, 1 << 16);
    if (!first->report->since)
        first->report->since = first->report;
    int status = watch_round(first, inspection, true);
    while (status < 0) {
        struct timespec interval = os_timespec(options.watch);
        nanosleep(&interval, NULL);
        struct session session;
        struct failure failure;
        if (!session_open(&session, &options, NULL, &failure))
            return complain("%s", failure.text);
        session.report->since = first->report->since;
        status = watch_round(&session, inspection, false);
        session_close(&session);
    }
    return status;
}

static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    errno = 0;
    *address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)*text) && !*end && errno == 0 && *address != 0;
}

static int inspect_command(struct options *options, char **operands)
{
    if (!*operands)
        return options->outputs.count > 0 || options->why || options->since || options->watch ||
                       options->tree || options->cycles
                   ? complain("no PID was given; `bilge inspect` alone lists them")
                   : list_processes();
    uint64_t number = 0;
    struct inspection inspection = {
        .request = { .order = options->collect ? INSPECTION_COLLECT_AND_REPORT : INSPECTION_REPORT,
                     .profile = true,
                     .cycles = options->cycles },
    };
    if (!setting_parse_number(*operands, NULL, &number) || number == 0 || number > INT32_MAX)
        return complain("'%s' is not a PID; `bilge inspect` alone lists them", *operands);
    if (operands[1])
        return complain("'%s' follows the PID; options come before it, and --tree takes in "
                        "descendants",
                        operands[1]);
    if (options->why && !parse_address(options->why, &inspection.request.why))
        return complain("option 'why' needs an address in hexadecimal, such as 0x1e8100012340, "
                        "not '%s'",
                        options->why);
    int named = procs_open((pid_t)number);
    if (named < 0)
        return complain("there is no process %s", *operands);
    /* A thread stands for its process. */
    pid_t pid = (pid_t)procs_status(named, "Tgid:");
    inspection.may_be_starting = procs_is_bilge(pid);
    inspection.pid = procs_program_of(pid);
    inspection.folder = procs_open(inspection.pid);
    close(named);

    struct session session;
    struct failure failure;
    if (!session_open(&session, options, NULL, &failure))
        return complain("%s", failure.text);
    int status =
        options->watch ? watch(&session, &inspection) : inspect_once(&session, &inspection);
    session_close(&session);
    return status;
}

const struct command command_inspect = {
    .name = "inspect",
    .use = FOR_INSPECT,
    .operands = "[PID]",
    .summary = "Report on a process that is running under bilge, and let it go on.",
    .details = "Shows its leaks, where its memory is, and who holds the live heap. Without a\n"
               "PID, lists the processes. With --collect, one under `collect` collects first.\n",
    .example = "bilge inspect --since=morning.bilge 1234",
    .run = inspect_command,
};
