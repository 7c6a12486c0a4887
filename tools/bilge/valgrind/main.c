/* `bilge-valgrind`: Memcheck's command line, log and exit status over bilge's leak check. */
#include "protocol/executable.h"
#include "report/support/append.h"
#include "report/support/file.h"
#include "report/suppressions/suppressions.h"
#include "text/glob.h"
#include "tools/bilge/commands/command.h"
#include "tools/bilge/launch/launch.h"
#include "tools/bilge/valgrind/options.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct front_end {
    struct valgrind_options options;
    struct report *report;
    int log_fd;              /* unless each process has a file */
    char program[PATH_MAX];  /* the command's executable */
    struct process *process; /* whose log is being written */
    uint64_t errors;
    bool log_failed;
};

/* Returns NULL for a bad pattern. */
static const char *expand_log_name(struct pool *pool, const char *pattern, uint32_t pid,
                                   struct failure *failure)
{
    const char *path = "";
    for (const char *mark; (mark = strchr(pattern, '%'));) {
        const char *end = mark + 1, *value = *end == '%' ? "%" : *end == 'n' ? "1" : NULL;
        if (*end == 'p')
            value = pool_format(pool, "%u", pid);
        else if (strncmp(mark, "%q{", 3) == 0 && (end = strchr(mark, '}')))
            value = getenv(pool_copy(pool, mark + 3, (size_t)(end - mark - 3)));
        if (!value || !end) {
            fail(failure, "--log-file: '%s' needs %%p, %%n, %%%% or %%q{A_SET_VARIABLE}", mark);
            return NULL;
        }
        path = pool_format(pool, "%s%.*s%s", path, (int)(mark - pattern), pattern, value);
        pattern = end + 1;
    }
    return pool_format(pool, "%s%s", path, pattern);
}

/* The program must not find the descriptor, nor have the numbers of its own changed by it. */
static bool open_log(struct front_end *front, struct failure *failure)
{
    const struct valgrind_options *options = &front->options;
    const char *pattern = options->log_file;
    if (!pattern) {
        front->log_fd = fcntl((int)options->log_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        return front->log_fd >= 0 || fail(failure, "--log-fd: %zu is not open", options->log_fd);
    }
    const char *path = expand_log_name(options->pool, pattern, 1, failure);
    const char *another = expand_log_name(options->pool, pattern, 2, failure);
    if (!path || !another)
        return false;
    front->log_fd = -1;
    if (strcmp(path, another) != 0)
        return file_check_writable(path, failure);
    front->log_fd = file_open_for_writing(path, O_CREAT | O_TRUNC | O_APPEND);
    return front->log_fd >= 0 || fail(failure, "cannot write %s: %m", path);
}

static bool is_skipped(const struct front_end *front, const char *program)
{
    char *rest = pool_string(front->options.pool, front->options.skipped_children ?: "");
    for (const char *pattern; (pattern = strsep(&rest, ","));)
        if (*pattern && glob_matches(pattern, program))
            return true;
    return false;
}

/* Unlike Valgrind, bilge always follows the command itself through exec, and so through libtool's
 * wrappers. */
static bool is_traced(const struct front_end *front, const struct session *session,
                      const struct process *process)
{
    if (process->about.pid == session->options->command_pid)
        return true;
    const char *program = process->module_count ? process->modules[0]->path : "";
    if (process->unchecked &&
        (process->judgement.standing != STANDING_FAILS || process->about.ending == RECORD_RUNNING))
        return false;
    if (process->about.forked && front->options.silent_after_fork)
        return false;
    if (process->about.forked && strcmp(program, front->program) == 0)
        return true;
    return front->options.trace_children && !is_skipped(front, program);
}

static void print_log(FILE *stream, void *context)
{
    struct front_end *front = context;
    const struct process *process = front->process;
    if (!front->options.log.quiet)
        memcheck_print_banner(front->report->pool, process->about.pid, process->command,
                              process->argument_count, stream);
    front->errors += memcheck_print(front->report, process, &front->options.log, stream);
}

static bool write_log(struct front_end *front, struct failure *failure)
{
    if (front->log_fd >= 0 || !front->options.log_file)
        return append_to_descriptor(front->log_fd, print_log, front, failure);
    const char *path = expand_log_name(front->options.pool, front->options.log_file,
                                       front->process->about.pid, failure);
    return path && file_replace(path, 0666, print_log, front, failure);
}

static void on_judged(struct session *session, struct process *process)
{
    struct front_end *front = session->context;
    if (!is_traced(front, session, process))
        return;
    front->process = process;
    struct failure failure;
    if (!write_log(front, &failure))
        front->log_failed = complain("%s", failure.text);
}

static void find_program(struct front_end *front, const char *name)
{
    char buffer[PATH_MAX];
    if (!realpath(executable_search(name, getenv("PATH"), buffer), front->program))
        front->program[0] = '\0';
}

static int check(struct front_end *front, char **words)
{
    const struct valgrind_options *valgrind = &front->options;
    static struct options options = OPTIONS_DEFAULT;
    options.show_possible = valgrind->log.shown_kinds & LEAK_POSSIBLE;
    options.await_answer = true;
    const struct rules_settings rules = { .suppressions = valgrind->suppressions,
                                          .suppression_count = valgrind->suppression_count,
                                          .frame_limit = valgrind->log.callers };
    struct session session;
    struct failure failure;
    occupy_standard_descriptors();
    if (!open_log(front, &failure) || !session_open(&session, &options, &rules, &failure))
        return complain("%s", failure.text);
    session.on_judged = on_judged;
    session.context = front;
    front->report = session.report;
    find_program(front, words[0]);

    /* Scripts signal the pid that they started, and look for it in the program's output. Only a
     * parent, though, can set the status of a process that was not checked. */
    struct ending ending =
        valgrind->error_exitcode ? launch(&session, words) : launch_beside(&session, words);
    session_close(&session);
    if (valgrind->error_exitcode && ending.started && front->errors &&
        WIFEXITED(ending.wait_status))
        return (int)valgrind->error_exitcode;
    return front->log_failed && !ending.wait_status ? STATUS_TROUBLE
                                                    : launch_end_as(ending.wait_status);
}

int main(int argc, char **argv)
{
    static struct front_end front;
    struct failure failure;
    char **words = valgrind_options_read(&front.options, pool_new(), argv + (argc > 0), &failure);
    if (!words)
        return complain("%s", failure.text);
    if (front.options.wants_help || front.options.wants_version) {
        /* Scripts compare the digits, so there are no others. */
        const char *version = "valgrind-3.19.0 (as bilge stands in for it)\n";
        fputs(front.options.wants_help ? valgrind_help : version, stdout);
        return fflush(stdout) == 0 ? 0 : complain("cannot write: %m");
    }
    return *words ? check(&front, words)
                  : complain("no program was given; see `bilge-valgrind --help`");
}
