/* `bilge trace`. */
#include "report/findings/words.h"
#include "report/support/printable.h"
#include "tools/bilge/commands/command.h"
#include "tools/bilge/launch/launch.h"
#include "tools/bilge/trace/reruns.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

/* One finding may have been lost in different ways in different processes. */
enum { MOST_PROCESSES_OF_A_FINDING = 16 };

#define LEAST_PATIENCE_NS (4 * OS_SECOND)

/* A descriptor or a thread has no pointer to lose, and nothing has lost what is still reachable. */
static bool can_be_traced(enum record_kind kind)
{
    return kind_is_lost(kind) || kind == RECORD_STREAM || kind == RECORD_DIRECTORY ||
           kind == RECORD_MAPPING;
}

static bool is_wanted(const struct finding *finding, uint64_t chosen)
{
    enum standing standing = finding->group->judgement.standing;
    return can_be_traced(finding->root.kind) &&
           (chosen ? finding->number == chosen : standing == STANDING_FAILS);
}

/* Returns how many findings there are to trace. */
static size_t choose_findings(struct report *report, uint64_t chosen, struct tracer *tracer)
{
    struct pool *pool = pool_new();
    const struct digest *digest = digest_new(pool, report);
    size_t *taken = POOL_NEW(pool, size_t, digest->finding_count + 1), count = 0;
    for (size_t p = 0; p < report->process_count; p++)
        for (size_t f = 0; f < report->processes[p]->finding_count; f++) {
            struct group *group = report->processes[p]->findings[f];
            const struct finding *finding = digest_finding_of(digest, group);
            if (!is_wanted(finding, chosen) ||
                taken[finding->number] == MOST_PROCESSES_OF_A_FINDING)
                continue;
            count += taken[finding->number]++ == 0;
            tracer_add(tracer, report->processes[p], group);
        }
    if (count == 0 && chosen)
        report_add_remark(report, pool_format(report->pool,
                                              "nothing was traced: no finding #%" PRIu64
                                              " is of lost blocks",
                                              chosen));
    else if (count == 0 && digest->finding_count > 0)
        report_add_remark(report, "nothing was traced, since no leak would fail the gate; "
                                  "--finding=NUMBER traces any");
    pool_free(pool);
    return count;
}

static bool was_interrupted(int wait_status)
{
    int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

/* Returns the signal that interrupted it, or 0. */
static int trace_findings(struct session *session, char **words, struct input *input,
                          struct ending first, uint64_t duration_ns)
{
    struct pool *pool = session->report->pool;
    struct tracer *tracer = tracer_new(session->report, LEAST_PATIENCE_NS + duration_ns);
    size_t count = choose_findings(session->report, session->options->finding, tracer);
    struct failure failure;
    if (!input_stop_recording(input, &failure)) {
        tracer_finish(tracer, pool_string(pool, failure.text));
    } else if (count == 0 || was_interrupted(first.wait_status)) {
        tracer_finish(tracer, "the command was interrupted, so it was not run again");
    } else {
        complain("running the command again, at least once and without its output, to trace %s",
                 words_count(pool, count, "finding"));
        return reruns_trace(session, words, input, tracer);
    }
    return 0;
}

static int trace(struct options *options, char **words)
{
    if (!*words)
        return complain("no program was given; for example: %s", command_trace.example);
    struct session session;
    struct input input;
    struct failure failure;
    turn_off_pools();
    occupy_standard_descriptors();
    if (!input_record(&input, &failure) || !session_open(&session, options, NULL, &failure))
        return complain("%s", failure.text);
    /* The processes are checked as under the gate, though the session gives no verdict. */
    options->gate = options->number_blocks = true;
    session.keep_descriptors = true;

    uint64_t start = os_now();
    struct ending ending = launch(&session, words);
    if (ending.started) {
        int interrupt = trace_findings(&session, words, &input, ending, os_now() - start);
        ending.wait_status = conclude_run(&session, ending.wait_status);
        if (interrupt)
            ending.wait_status = W_EXITCODE(0, interrupt);
    }
    session_close(&session);
    return launch_end_as(ending.wait_status);
}

static void print_option(struct pool *pool, const struct option_spec *spec, const void *field)
{
    const struct text_list *list = field;
    const char *const *values = field;
    size_t count = 0;
    if (spec->type == OPTION_FLAG && *(const bool *)field)
        fprintf(stderr, " --%s", spec->name);
    if (spec->type == OPTION_TEXT || spec->type == OPTION_PATH)
        count = *values != NULL;
    if (spec->type == OPTION_TEXTS || spec->type == OPTION_PATHS) {
        values = list->items;
        count = list->count;
    }
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, " --%s=%s", spec->name, shell_quoted(pool, values[i]));
}

static bool has_failing_loss(const struct report *report)
{
    for (size_t p = 0; p < report->process_count; p++)
        for (size_t f = 0; f < report->processes[p]->finding_count; f++) {
            const struct group *group = report->processes[p]->findings[f];
            if (can_be_traced(group->kind) && group->judgement.standing == STANDING_FAILS)
                return true;
        }
    return false;
}

/* With the gate's options, but for those that would write over its reports. */
void suggest_trace(const struct session *session, char **words)
{
    const struct options *options = session->options;
    struct pool *pool = session->report->pool;
    if (!has_failing_loss(session->report))
        return;
    fputs("bilge: to see where each leak was lost: bilge trace", stderr);
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (spec->uses & FOR_TRACE && option_field(options, spec) != &options->outputs)
            print_option(pool, spec, option_field(options, spec));
    fputs(" --", stderr);
    for (; *words; words++)
        fprintf(stderr, " %s", shell_quoted(pool, *words));
    fputc('\n', stderr);
}

const struct command command_trace = {
    .name = "trace",
    .use = FOR_TRACE,
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Run a program more than once, and say where each leak was lost.",
    .details = "Traces the leaks that would fail the gate. Ends as the program did. Later runs\n"
               "get the same standard input, and their output is not shown.\n",
    .example = "bilge trace -- ./test_config",
    .run = trace,
};
