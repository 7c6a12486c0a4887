#include "tools/bilge/trace/reruns.h"

#include "report/support/file.h"
#include "report/support/progress.h"
#include "tools/bilge/launch/launch.h"
#include "tools/bilge/launch/listener.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RERUNS = 24, GRACE_MS = 1000, GRACE_STEP_MS = 10, LONGEST_CHILD_LIST = 1 << 20 };

struct reruns {
    struct session *session;
    char **words;
    struct tracer *tracer;
    struct listener listener;
    sigset_t former_mask;
    char *strangers; /* the children that this process had before, as `list_children` gives them */
    int signals;
    int interrupt;
};

static bool is_same_file(int one, int other)
{
    struct stat a, b;
    return fstat(one, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Harnesses keep copies of the two, as with 3>&1. */
static void hide_output(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0 &&
            (is_same_file(descriptor, STDOUT_FILENO) || is_same_file(descriptor, STDERR_FILENO)))
            dup2(null, descriptor);
    }
    if (folder)
        closedir(folder);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
}

static _Noreturn void launch_quietly(struct reruns *reruns, const char *labels)
{
    struct options *options = reruns->session->options;
    hide_output();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    launch_restore_signals();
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

/* The terminal has sent its own signals to the whole group. The second does not wait for the
 * program, which may be stopped, or ignore them. */
static void take_signals(struct reruns *reruns, pid_t child)
{
    for (struct signalfd_siginfo info; read(reruns->signals, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        if (reruns->interrupt) {
            kill(child, SIGKILL);
            continue;
        }
        tracer_end_run(reruns->tracer, true);
        reruns->interrupt = (int)info.ssi_signo;
        if (info.ssi_code != SI_KERNEL)
            kill(child, reruns->interrupt);
    }
}

/* Their ids, each between spaces. */
static char *list_children(struct pool *pool)
{
    struct failure failure;
    size_t size = 0;
    char *ids = file_read("/proc/thread-self/children", LONGEST_CHILD_LIST, &size, &failure);
    char *list = pool_format(pool, " %.*s", (int)size, ids ? ids : "");
    free(ids);
    return list;
}

/* Returns whether the runs have left any process. Only children are signalled, whose ids cannot be
 * reused before they are waited for; the others become children as their parents end. */
static bool signal_orphans(struct reruns *reruns, int number)
{
    struct pool *pool = pool_new();
    bool has_any = false;
    char *at = list_children(pool);
    for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10)) > 0;)
        if (!strstr(reruns->strangers, pool_format(pool, " %d ", pid)))
            has_any |= waitpid(pid, NULL, WNOHANG) > 0 || kill(pid, number) == 0;
    pool_free(pool);
    return has_any;
}

/* Nobody sees their output, or knows that they are there. */
static void end_orphans(struct reruns *reruns)
{
    signal_orphans(reruns, SIGTERM);
    signal_orphans(reruns, SIGCONT);
    for (int ms = 0; ms < 2 * GRACE_MS && signal_orphans(reruns, ms < GRACE_MS ? 0 : SIGKILL);
         ms += GRACE_STEP_MS)
        poll(NULL, 0, GRACE_STEP_MS);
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
    sigprocmask(SIG_BLOCK, &taken, &reruns->former_mask);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    reruns->strangers = list_children(reruns->session->report->pool);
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
    if (reruns.interrupt)
        end_orphans(&reruns);
    tracer_finish(tracer, reruns.interrupt ? "the tracing was interrupted"
                          : !goes_on       ? pool_string(pool, failure.text)
                                           : pool_format(pool,
                                                         "its turn had not come after %zu runs; "
                                                               "choose it with --finding",
                                                         count + 1));
    if (is_ready)
        listener_close(&reruns.listener);
    close(reruns.signals);
    sigprocmask(SIG_SETMASK, &reruns.former_mask, NULL);
    return reruns.interrupt;
}
