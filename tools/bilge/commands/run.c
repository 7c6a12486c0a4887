/* `bilge run`, `bilge gate` and `bilge collect`. */
#include "options/settings.h"
#include "tools/bilge/commands/command.h"
#include "tools/bilge/launch/launch.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* systemd watches, signals and trusts the notifications of the pid that it started. */
static bool started_by_systemd(void)
{
    const char *variable = getenv("SYSTEMD_EXEC_PID");
    uint64_t pid = 0;
    return variable && setting_parse_number(variable, NULL, &pid) && pid == (uint64_t)getpid();
}

static int shell_status(int wait_status)
{
    enum { SIGNAL_BASE = 128 };
    return WIFSIGNALED(wait_status) ? SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

int conclude_run(struct session *session, int wait_status)
{
    int status = session_conclude(session, shell_status(wait_status));
    return wait_status ? wait_status : W_EXITCODE(status, 0);
}

static int check_program(struct options *options, char **words)
{
    struct session session;
    struct failure failure;
    if (!*words)
        fail(&failure, "no program was given; for example: %s", command_run.example);
    if (!*words || !session_open(&session, options, NULL, &failure)) {
        complain("%s", failure.text);
        if (options->gate)
            conclude_unstarted_gate(options, words, STATUS_TROUBLE, failure.text);
        return STATUS_TROUBLE;
    }

    struct ending ending = !options->gate && (options->exec || started_by_systemd())
                               ? launch_in_place(options, words)
                               : launch(&session, words);
    if (ending.started)
        ending.wait_status = conclude_run(&session, ending.wait_status);
    else if (options->gate)
        conclude_unstarted_gate(options, words, shell_status(ending.wait_status),
                                "the command could not be started");
    if (ending.started && session.report->verdict.status == VERDICT_LEAKED)
        suggest_trace(&session, words);
    session_close(&session);
    return launch_end_as(ending.wait_status);
}

void turn_off_pools(void)
{
    setenv("G_SLICE", "always-malloc", false);
    setenv("G_DEBUG", "gc-friendly", false);
    setenv("PYTHONMALLOC", "malloc", false);
    setenv("SYSTEMD_MEMPOOL", "0", false);
}

static int gate(struct options *options, char **words)
{
    turn_off_pools();
    options->gate = true;
    return check_program(options, words);
}

static int collect(struct options *options, char **words)
{
    options->collect = true;
    return check_program(options, words);
}

#define PROGRAM_OPERANDS "[--] PROGRAM [ARGUMENT...]"

const struct command command_run = {
    .name = "run",
    .use = FOR_RUN,
    .operands = PROGRAM_OPERANDS,
    .summary = "Run a program and report the memory that it and its children lost.",
    .details = "Ends as the program did. Without --output, the report goes to standard error.\n",
    .example = "bilge run -- sort words.txt",
    .run = check_program,
};

const struct command command_gate = {
    .name = "gate",
    .use = FOR_GATE,
    .operands = PROGRAM_OPERANDS,
    .summary = "Run a test suite and give one verdict on leaks, for CI.",
    .details = "Ends with the program's own failure if it had one, else with 23 for leaks or\n"
               "bad frees, 125 if something could not be checked, or 0.\n",
    .example = "bilge gate --baseline=leaks.baseline -- make check",
    .run = gate,
};

const struct command command_collect = {
    .name = "collect",
    .use = FOR_COLLECT,
    .operands = PROGRAM_OPERANDS,
    .summary = "Run a program, and move what it loses from memory to disk.",
    .details = "",
    .example = "bilge collect --output=leaks.html -- ./server",
    .run = collect,
};
