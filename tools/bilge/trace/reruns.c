#include "tools/bilge/trace/reruns.h"

#include "report/support/progress.h"
#include "tools/bilge/launch/launch.h"
#include "tools/bilge/launch/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { MOST_RERUNS = 24 };

struct reruns {
    struct session *session;
    char **words;
    struct tracer *tracer;
    struct listener listener;
    sigset_t inherited_mask;
    struct sigaction inherited_sigchld;
    int signals;
    int interrupt;
};

static _Noreturn void launch_quietly(struct reruns *reruns, const char *labels)
{
    struct options *options = reruns->session->options;
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigaction(SIGCHLD, &reruns->inherited_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &reruns->inherited_mask, NULL);
    options->trace_at = labels;
    options->tracer = reruns->listener.name;
    options->tracer_token = reruns->listener.token;
    launch(reruns->session, reruns->words);
    _exit(0);
}

static void deliver(void *context, struct connection *connection)
{
    struct reruns *reruns = context;
    const struct message *message = &connection->message;
    if (message->header.event != CHANNEL_TRACE || reruns->interrupt ||
        message->header.record_size != sizeof(struct trace_notice))
        return;
    uint32_t next = tracer_take_notice(reruns->tracer, connection->sender,
                                       (const struct trace_notice *)message->record);
    channel_write(connection->socket, &next, sizeof next, MESSAGE_PATIENCE_NS);
}

/* The terminal has sent its own signals to the whole group. */
static void take_signals(struct reruns *reruns, pid_t child)
{
    for (struct signalfd_siginfo info; read(reruns->signals, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        if (!reruns->interrupt)
            tracer_end_run(reruns->tracer, true);
        reruns->interrupt = (int)info.ssi_signo;
        if (info.ssi_code != SI_KERNEL)
            kill(child, reruns->interrupt);
    }
}

static bool run_again(struct reruns *reruns, struct input *input, struct failure *failure)
{
    const char *labels = tracer_labels(reruns->tracer);
    if (!input_replay(input, failure))
        return false;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        launch_quietly(reruns, labels);
    if (child < 0)
        return fail(failure, "cannot start a process: %s", strerror(errno));
    tracer_begin_run(reruns->tracer, child);
    do {
        listener_serve_until(&reruns->listener, reruns->signals);
        take_signals(reruns, child);
    } while (tracer_attend(reruns->tracer));
    tracer_end_run(reruns->tracer, reruns->interrupt);
    input_stop(input);
    return true;
}

static bool prepare(struct reruns *reruns, struct failure *failure)
{
    static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&taken, endings[i]);
    }
    sigprocmask(SIG_BLOCK, &taken, &reruns->inherited_mask);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &reruns->inherited_sigchld);
    /* Under Yama only descendants may be traced, and a daemon would cease to be one. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    reruns->listener.deliver = deliver;
    reruns->listener.context = reruns;
    reruns->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return reruns->signals >= 0 ? listener_open(&reruns->listener, failure)
                                : fail(failure, "cannot wait for signals: %s", strerror(errno));
}

int reruns_trace(struct session *session, char **words, struct input *input, struct tracer *tracer)
{
    static struct reruns reruns;
    struct pool *pool = session->report->pool;
    struct failure failure;
    reruns = (struct reruns){ session, words, .tracer = tracer };
    bool is_ready = prepare(&reruns, &failure), goes_on = is_ready;
    size_t total = tracer_pending(tracer), count = 0;
    for (; goes_on && !reruns.interrupt && tracer_pending(tracer) && count < MOST_RERUNS; count++) {
        reruns.listener.activity = pool_format(pool, "tracing: run %zu, %zu of %zu left", count + 2,
                                               tracer_pending(tracer), total);
        goes_on = run_again(&reruns, input, &failure);
    }
    progress_end();
    tracer_finish(tracer, reruns.interrupt ? "the tracing was interrupted"
                          : !goes_on       ? pool_string(pool, failure.text)
                                           : pool_format(pool,
                                                         "its turn had not come after %zu runs; "
                                                               "choose it with --finding",
                                                         count + 1));
    if (is_ready)
        listener_close(&reruns.listener);
    close(reruns.signals);
    sigprocmask(SIG_SETMASK, &reruns.inherited_mask, NULL);
    return reruns.interrupt;
}
