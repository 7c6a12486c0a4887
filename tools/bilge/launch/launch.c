#include "tools/bilge/launch/launch.h"

#include "protocol/environment.h"
#include "protocol/executable.h"
#include "protocol/spill_folder.h"
#include "report/support/progress.h"
#include "tools/bilge/launch/library.h"
#include "tools/bilge/launch/listener.h"
#include "tools/bilge/launch/refresh.h"
#include "tools/bilge/launch/relay.h"
#include "tools/bilge/launch/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct plan {
    char **words;
    char library[PATH_MAX];
    struct inheritance inheritance; /* but for the options */
    char program[EXECUTABLE_PATH_SIZE];
    enum obstacle obstacle;
};

struct launcher {
    struct session *session;
    struct tree *tree;
    struct refresher *refresher; /* with --every */
    struct listener listener;
    struct relay relay;
    int interrupt; /* the signal that cut the inspection of survivors short, or 0 */
};

static struct ending refusal(const struct failure *failure)
{
    return (struct ending){ false, W_EXITCODE(complain("%s", failure->text), 0) };
}

static struct ending exec_failure(const struct plan *plan, int error)
{
    bool missing = error == ENOENT || error == ENOTDIR;
    if (missing && plan->obstacle != OBSTACLE_NO_FILE)
        complain("cannot run %s: its loader is not installed", plan->words[0]);
    else if (missing && strchr(plan->words[0], '/') && access(plan->words[0], F_OK) == 0)
        complain("cannot run %s: its interpreter '%s' is missing", plan->words[0], plan->program);
    else if (missing && !strchr(plan->words[0], '/'))
        complain("cannot run %s: not found in PATH", plan->words[0]);
    else
        complain("cannot run %s: %s", plan->words[0], strerror(error));
    return (struct ending){ false, W_EXITCODE(missing ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, 0) };
}

/* A default that will not do only costs memory, and the report says so. */
static bool plan_spilling(struct options *options, struct failure *failure)
{
    const char *named = options->spill_folder;
    const char *path = named ? named : spill_folder_by_default(getenv("TMPDIR"));
    struct statfs disk = { 0 };
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    long file = folder < 0 || fstatfs(folder, &disk) != 0 ? -errno
                : named                                   ? spill_folder_create_file(folder)
                                                          : 0;
    if (folder >= 0)
        close(folder);
    if (named && file < 0)
        return fail(failure, "cannot spill to %s: %s", path, strerror((int)-file));
    if (named)
        close((int)file);
    if (named && disk_is_memory(&disk))
        return fail(failure, "cannot spill to %s: it is in memory, and not on a disk", path);
    if (!options->spill_room)
        options->spill_room = disk_free_bytes(&disk);
    return true;
}

static bool make_plan(struct plan *plan, struct options *options, struct failure *failure)
{
    if (options->collect && (options->dry_run || !options->discard) &&
        !plan_spilling(options, failure))
        return false;
    /* The rest is room for the launcher's own. */
    char bytes[OPTIONS_MAX_TEXT - 1024];
    struct text_buffer text = TEXT_BUFFER(bytes);
    options_format(options, &text);
    if (text.overflowed)
        return fail(failure, "the options are longer than the limit of 31 KiB");
    if (!library_find(plan->library, failure))
        return false;
    const char *path = executable_search(plan->words[0], getenv("PATH"), bytes);
    plan->inheritance.library = plan->library;
    plan->obstacle = *path ? executable_examine(AT_FDCWD, path, plan->words, environ,
                                                &plan->inheritance, plan->program)
                           : OBSTACLE_NO_FILE;
    return true;
}

/* Returns errno. */
static int become_program(const struct plan *plan, struct options *options)
{
    char bytes[OPTIONS_MAX_TEXT];
    struct text_buffer text = TEXT_BUFFER(bytes);
    options->command_pid = (uint64_t)getpid();
    options_format(options, &text);

    struct inheritance all = plan->inheritance;
    all.options = text.bytes;
    const struct inheritance *inheritance = obstacle_forbids_preload(plan->obstacle) ? NULL : &all;
    void *room = malloc(environment_room(environ, inheritance));
    if (room)
        execvpe(plan->words[0], plan->words, environment_for_child(environ, inheritance, room));
    int error = errno;
    free(room);
    return error;
}

struct ending launch_in_place(struct options *options, char **words)
{
    struct plan plan = { .words = words };
    struct failure failure;
    if (!make_plan(&plan, options, &failure))
        return refusal(&failure);
    if (obstacle_text(plan.obstacle))
        complain("%s is not checked: %s", words[0], obstacle_text(plan.obstacle));
    return exec_failure(&plan, become_program(&plan, options));
}

/* Returns 0 once the child is the program, or else errno. */
static int start_child(struct launcher *launcher, const struct plan *plan)
{
    int errors[2];
    if (pipe2(errors, O_CLOEXEC) != 0)
        return errno;
    pid_t child = fork();
    int error = child < 0 ? errno : 0;
    if (child == 0) {
        relay_restore(&launcher->relay);
        error = become_program(plan, launcher->session->options);
        _exit(write(errors[1], &error, sizeof error) < 0 ? STATUS_CANNOT_RUN : 0);
    }
    close(errors[1]);
    if (child > 0) {
        relay_begin(&launcher->relay, child);
        if (read(errors[0], &error, sizeof error) > 0)
            waitpid(child, NULL, 0);
    }
    close(errors[0]);
    return error;
}

static void note_command(struct launcher *launcher, struct plan *plan, uint64_t started_ns)
{
    launcher->session->options->command_pid = (uint64_t)launcher->relay.child;
    char bytes[CHANNEL_MAX_COMMAND];
    struct text_buffer words = TEXT_BUFFER(bytes);
    text_add_words(&words, plan->words);
    struct message message = { .header = { .event = CHANNEL_SPAWNED,
                                           .pid = (uint32_t)launcher->relay.child,
                                           .ppid = (uint32_t)getpid(),
                                           .obstacle = (uint16_t)plan->obstacle,
                                           .event_ns = started_ns,
                                           .command_size = (uint32_t)words.length },
                               .text = plan->program,
                               .command = words.bytes };
    tree_note(launcher->tree, &message, getpid());
}

/* A pipe's reader must see its end when the program closes it. Those that exec would close are our
 * own. */
static void let_go_of_descriptors(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    DIR *folder = null >= 0 ? opendir("/proc/self/fd") : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor != STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0)
            dup3(null, descriptor, O_CLOEXEC);
    }
    if (folder)
        closedir(folder);
    if (null >= 0)
        close(null);
}

static void set_activity(struct launcher *launcher, const char *activity)
{
    if (launcher->listener.activity)
        progress_end();
    launcher->listener.activity = activity;
}

/* A process that had something to report must not pass for one that was merely killed. */
static void lose(void *context, const struct message *message)
{
    struct launcher *launcher = context;
    if (message->header.event == CHANNEL_RECORD && !message->header.clean)
        tree_note_bad_record(launcher->tree, message, "it did not arrive whole");
}

static void deliver(void *context, struct connection *connection)
{
    struct launcher *launcher = context;
    const struct message *message = &connection->message;
    if (message->header.event == CHANNEL_CHECKING) {
        set_activity(launcher, "checking the heap");
        return;
    }
    if (message->header.event == CHANNEL_RECORD &&
        message->header.pid == (uint32_t)launcher->relay.child)
        set_activity(launcher, NULL);
    if (launcher->refresher && refresher_take(launcher->refresher, connection))
        return;
    if (message->header.event != CHANNEL_RECORD) {
        tree_note(launcher->tree, message, connection->sender);
        return;
    }
    if (tree_only_counts(launcher->tree, message))
        return;
    struct answer answer;
    struct process *process = session_take(launcher->session, message, &answer);
    if (process)
        tree_note_record(launcher->tree, message, process);
    else if (answer.fault)
        tree_note_bad_record(launcher->tree, message, answer.fault);
    channel_write(connection->socket, answer.bytes, answer.size, MESSAGE_PATIENCE_NS);
}

static bool attend_during_inspection(void *context)
{
    struct launcher *launcher = context;
    listener_drain(&launcher->listener);
    if (!launcher->interrupt)
        launcher->interrupt = relay_pending_interrupt(&launcher->relay);
    return !launcher->interrupt;
}

static void list_processes(struct launcher *launcher, const int *wait_status)
{
    listener_drain(&launcher->listener);
    set_activity(launcher, NULL);
    if (launcher->refresher)
        refresher_hand_over(launcher->refresher, launcher->tree);
    tree_check_survivors(launcher->tree, attend_during_inspection, launcher);
    tree_call_roll(launcher->tree);
    listener_drain(&launcher->listener);
    tree_list(launcher->tree, wait_status);
}

static struct ending supervise(struct launcher *launcher, struct plan *plan)
{
    uint64_t started_ns = os_clock(CLOCK_REALTIME);
    int error = start_child(launcher, plan);
    if (error)
        return exec_failure(plan, error);
    note_command(launcher, plan, started_ns);
    if (!launcher->session->keep_descriptors)
        let_go_of_descriptors();

    struct ending ending = { .started = true };
    do
        listener_serve_until(&launcher->listener, launcher->relay.signals);
    while (!relay_step(&launcher->relay, &ending.wait_status));
    list_processes(launcher, &ending.wait_status);
    if (launcher->interrupt)
        ending.wait_status = W_EXITCODE(0, launcher->interrupt);
    return ending;
}

static void introduce(struct launcher *launcher, struct session *session)
{
    launcher->session = session;
    launcher->tree = tree_new(session);
    if (session->options->every && !session->context)
        launcher->refresher = refresher_new(session);
    launcher->listener.deliver = deliver;
    launcher->listener.lose = lose;
    launcher->listener.context = launcher;
    session->options->launcher = launcher->listener.name;
    session->options->token = launcher->listener.token;
    session->options->launcher_uid = geteuid();
}

static struct launcher supervisor;

struct ending launch(struct session *session, char **words)
{
    struct plan plan = { .words = words };
    struct failure failure;
    occupy_standard_descriptors();
    if (!make_plan(&plan, session->options, &failure) || !relay_open(&supervisor.relay, &failure) ||
        !listener_open(&supervisor.listener, &failure))
        return refusal(&failure);

    introduce(&supervisor, session);
    struct ending ending = supervise(&supervisor, &plan);
    listener_close(&supervisor.listener);
    relay_close(&supervisor.relay);
    tree_free(supervisor.tree);
    return ending;
}

void launch_restore_signals(void)
{
    relay_restore(&supervisor.relay);
}

/* The program's status goes to its own parent, and is not known here. */
static _Noreturn void serve_beside(struct launcher *launcher, int program)
{
    setsid();
    signal(SIGPIPE, SIG_IGN);
    let_go_of_descriptors();
    listener_serve_until(&launcher->listener, program);
    list_processes(launcher, NULL);
    listener_close(&launcher->listener);
    _exit(0);
}

struct ending launch_beside(struct session *session, char **words)
{
    static struct launcher launcher;
    struct plan plan = { .words = words };
    struct failure failure;
    if (!make_plan(&plan, session->options, &failure))
        return refusal(&failure);
    /* What will not run under bilge needs a parent to say so before it is seen to end. */
    int self = plan.obstacle ? -1 : (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (self < 0)
        return launch(session, words);
    if (!listener_open(&launcher.listener, &failure))
        return refusal(&failure);
    introduce(&launcher, session);
    launcher.relay.child = getpid();
    note_command(&launcher, &plan, os_clock(CLOCK_REALTIME));

    /* Two forks, so that the program has no child that it did not start. */
    pid_t middle = fork();
    if (middle == 0) {
        pid_t server = fork();
        if (server == 0)
            serve_beside(&launcher, self);
        _exit(server < 0);
    }
    int status = 0;
    if (middle < 0 || (waitpid(middle, &status, 0) == middle && status != 0)) {
        listener_close(&launcher.listener);
        fail(&failure, "cannot start a process");
        return refusal(&failure);
    }
    return exec_failure(&plan, become_program(&plan, session->options));
}

int launch_end_as(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t all_but_one;
    sigfillset(&all_but_one);
    sigdelset(&all_but_one, number);
    fflush(NULL);
    prctl(PR_SET_DUMPABLE, 0); /* the core must be the program's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &all_but_one, NULL);
    kill(getpid(), number);
    return 128 + number; /* the first process of a namespace cannot die so */
}
