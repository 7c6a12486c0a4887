/* `bilge-valgrind`: Memcheck's command line, log and exit status over bilge's leak check. */
#include "options/memcheck.h"
#include "protocol/executable.h"
#include "report/logs/memcheck_log.h"
#include "report/logs/memcheck_xml.h"
#include "text/glob.h"
#include "tools/bilge/commands/command.h"
#include "tools/bilge/launch/launch.h"
#include "tools/bilge/valgrind/options.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum document_state { DOCUMENT_EMPTY, DOCUMENT_OPEN, DOCUMENT_WHOLE };

struct front_end {
    struct valgrind_options options;
    struct session session;
    char **words;
    char program[PATH_MAX]; /* the command's executable */
    uint32_t own_pid, own_ppid;
    struct memcheck_document document;
    enum document_state shared_document;
    struct memcheck_result result; /* that is being written */
    bool has_errors, has_failed_to_write;
};

static bool is_command(const struct front_end *front, const struct process *process)
{
    return process->about.pid == front->session.options->command_pid;
}

static bool is_listed(const struct front_end *front, const char *patterns, const char *text)
{
    char *rest = pool_string(front->options.pool, patterns ?: "");
    for (const char *pattern; (pattern = strsep(&rest, ","));)
        if (*pattern && glob_matches(pattern, text))
            return true;
    return false;
}

/* Valgrind goes by the path that exec was given, which is often the first argument. */
static bool is_skipped(const struct front_end *front, const struct process *process,
                       const char *program)
{
    const struct valgrind_options *options = &front->options;
    for (size_t i = 0; i < process->argument_count; i++)
        if (is_listed(front, i ? options->skipped_arguments : options->skipped_programs,
                      process->command[i]))
            return true;
    return is_listed(front, options->skipped_programs, program);
}

/* Unlike Valgrind, bilge always follows the command itself through exec, and so through libtool's
 * wrappers. */
static bool is_traced(const struct front_end *front, const struct process *process)
{
    /* Of a process that goes on, as after a check that it asked for, there will be more to say. */
    if (is_command(front, process))
        return process->purpose != RECORD_INTERIM;
    const char *program = process->module_count ? process->modules[0]->path : "";
    if (process->unchecked &&
        (process->judgement.standing != STANDING_FAILS || process->about.ending == RECORD_RUNNING))
        return false;
    if (process->about.forked && front->options.silent_after_fork)
        return false;
    if (process->about.forked && strcmp(program, front->program) == 0)
        return true;
    return front->options.request & MEMCHECK_TRACE_CHILDREN && !is_skipped(front, process, program);
}

static void print_log(FILE *stream, void *context)
{
    struct front_end *front = context;
    memcheck_print(front->session.report, &front->result, &front->options.memcheck, stream);
}

static void print_descriptors(FILE *stream, void *context)
{
    struct front_end *front = context;
    memcheck_print_descriptors(front->session.report, front->result.process,
                               &front->options.memcheck, stream);
}

static void print_own_document(FILE *stream, void *context)
{
    struct front_end *front = context;
    const struct process *process = front->result.process;
    memcheck_xml_begin(&front->document, process->about.pid, process->about.ppid, process->command,
                       process->argument_count, stream);
    memcheck_xml_end(&front->document, &front->result, stream);
}

static void print_into_shared_document(FILE *stream, void *context)
{
    struct front_end *front = context;
    if (front->shared_document == DOCUMENT_EMPTY) {
        uint32_t pid = (uint32_t)front->session.options->command_pid;
        size_t count = 0;
        while (front->words[count])
            count++;
        memcheck_xml_begin(&front->document, pid,
                           pid == front->own_pid ? front->own_ppid : front->own_pid,
                           (const char *const *)front->words, count, stream);
    }
    bool is_last = is_command(front, front->result.process);
    (is_last ? memcheck_xml_end : memcheck_xml_add_child)(&front->document, &front->result, stream);
    front->shared_document = is_last ? DOCUMENT_WHOLE : DOCUMENT_OPEN;
}

static void write_to(struct front_end *front, struct destination *destination,
                     void (*print)(FILE *stream, void *context))
{
    const struct process *process = front->result.process;
    struct failure failure;
    if (!destination_write(destination, process->about.pid, is_command(front, process), print,
                           front, &failure))
        front->has_failed_to_write = complain("%s", failure.text);
}

static void on_judged(struct session *session, struct process *process)
{
    struct front_end *front = session->context;
    struct valgrind_options *options = &front->options;
    if (!is_traced(front, process))
        return;
    front->result = memcheck_examine(session->report, process, &options->memcheck);
    front->has_errors |= front->result.error_count > 0 || front->result.is_cut_short;
    /* A child that outlasts the command is too late for a document that they share. */
    if (!options->writes_xml || (front->shared_document == DOCUMENT_WHOLE && front->result.count)) {
        write_to(front, &options->log, print_log);
        return;
    }
    write_to(front, &options->log, print_descriptors);
    if (front->shared_document != DOCUMENT_WHOLE)
        write_to(front, &options->xml,
                 options->xml.fd < 0 ? print_own_document : print_into_shared_document);
}

static bool open_outputs(struct front_end *front, struct failure *failure)
{
    struct valgrind_options *options = &front->options;
    occupy_standard_descriptors();
    if (!destination_open(&options->log, options->pool, failure) ||
        (options->writes_xml && !destination_open(&options->xml, options->pool, failure)))
        return false;
    front->document = (struct memcheck_document){ .pool = options->pool,
                                                  .settings = &options->memcheck,
                                                  .tool_words = options->words,
                                                  .tool_word_count = options->word_count,
                                                  .variables = options->xml.variables,
                                                  .variable_count = options->xml.variable_count,
                                                  .comment = options->xml_comment };
    return true;
}

static bool make_room_for_stack(size_t size, struct failure *failure)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    limit.rlim_cur = size;
    return setrlimit(RLIMIT_STACK, &limit) == 0 ||
           fail(failure, "--main-stacksize: %zu is over the hard limit of `ulimit -s`", size);
}

static bool open_session(struct front_end *front, struct failure *failure)
{
    struct valgrind_options *valgrind = &front->options;
    static struct options options = OPTIONS_DEFAULT;
    options.gate = options.await_answer = true;
    options.memcheck = valgrind->request;
    options.debug_folder = valgrind->debug_folder;
    unsigned kinds = valgrind->memcheck.shown_kinds | valgrind->memcheck.error_kinds;
    options.show_possible = kinds & LEAK_POSSIBLE;
    const struct rules_settings rules = { .judges_every_block = kinds & LEAK_REACHABLE,
                                          .suppressions = valgrind->suppressions,
                                          .suppression_count = valgrind->suppression_count,
                                          .view = valgrind->memcheck.view,
                                          .omits_built_in = !valgrind->default_suppressions };
    if (!session_open(&front->session, &options, &rules, failure))
        return false;
    front->session.on_judged = on_judged;
    front->session.context = front;
    valgrind->memcheck.rules = rules_from_files(front->session.rules);
    return true;
}

static int check(struct front_end *front)
{
    struct failure failure;
    if (!open_outputs(front, &failure) || !open_session(front, &failure) ||
        !make_room_for_stack(front->options.stack_size, &failure))
        return complain("%s", failure.text);
    char buffer[PATH_MAX];
    if (!realpath(executable_search(front->words[0], getenv("PATH"), buffer), front->program))
        front->program[0] = '\0';
    front->own_pid = (uint32_t)getpid();
    front->own_ppid = (uint32_t)getppid();
    turn_off_pools();

    /* Scripts signal the pid that they started, and look for it in the program's output. Only a
     * parent, though, can set the status of a process that was not checked. */
    int error_status = front->options.error_exitcode;
    struct ending ending = (error_status ? launch : launch_beside)(&front->session, front->words);
    session_close(&front->session);
    if (error_status && ending.started && front->has_errors && WIFEXITED(ending.wait_status))
        return error_status;
    return front->has_failed_to_write && !ending.wait_status ? STATUS_TROUBLE
                                                             : launch_end_as(ending.wait_status);
}

int main(int argc, char **argv)
{
    static struct front_end front;
    struct failure failure;
    (void)argc;
    front.words = valgrind_options_read(&front.options, pool_new(), argv, &failure);
    if (!front.words)
        return complain("%s", failure.text);
    if (front.options.wants_help || front.options.wants_version) {
        /* Scripts compare the digits, so there are no others. */
        const char *version = "valgrind-3.19.0 (as bilge stands in for it)\n";
        fputs(front.options.wants_help ? valgrind_help : version, stdout);
        return fflush(stdout) == 0 ? 0 : complain("cannot write: %m");
    }
    return *front.words ? check(&front)
                        : complain("no program was given; see `bilge-valgrind --help`");
}
