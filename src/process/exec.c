#include "process/exec.h"

#include "backtrace/modules.h"
#include "base/after_fork.h"
#include "base/lock.h"
#include "collect/check.h"
#include "delivery/announce.h"
#include "os/signals.h"
#include "os/symbols.h"
#include "os/task.h"
#include "process/confinement.h"
#include "process/ending.h"
#include "process/identity.h"
#include "process/process.h"
#include "protocol/executable.h"
#include "world/activity.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Of the words that name an unchecked program. */
enum { MAX_WORDS_SIZE = 512 };

static struct os_task examiner;
static struct lock examiner_lock; /* held with signals blocked; no lock is taken under it */

struct examination {
    const struct exec_call *call;
    struct inheritance *inheritance;
    char *program;
    enum obstacle obstacle;
};

/* Not inlined, so that its buffer is gone before libc takes stack for the call. */
static __attribute__((noinline)) void examine(void *argument)
{
    struct examination *examination = argument;
    const struct exec_call *call = examination->call;
    char found[EXECUTABLE_PATH_SIZE];
    const char *path = call->path;
    if (call->search)
        path = executable_search(path, environment_get(environ, "PATH"), found);
    examination->obstacle = executable_examine(call->folder, path, call->words, call->environment,
                                               examination->inheritance, examination->program);
}

/* Closing a file drops all the fcntl locks that were taken on it through that descriptor table. */
static long examine_with_own_descriptors(void *argument)
{
    const struct examination *examination = argument;
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    lock_acquire(&examiner_lock);
    bool done = examination->call->folder == AT_FDCWD
                    ? os_task_run_empty_handed(&examiner, examine, argument)
                    : os_task_run(&examiner, examine, argument);
    lock_release(&examiner_lock);
    os_set_signal_mask(mask);
    return done;
}

void exec_note_lock(void)
{
    process_identity.inheritance.may_hold_locks = true;
}

void exec_note_fcntl(int command)
{
    if (command == F_SETLK || command == F_SETLKW)
        exec_note_lock();
}

AFTER_FORK(forget_locks)
{
    process_identity.inheritance.may_hold_locks = false;
    examiner_lock = (struct lock){ 0 };
}

enum obstacle exec_examine(const struct exec_call *call, struct inheritance *inheritance,
                           char program[EXECUTABLE_PATH_SIZE])
{
    struct examination examination = { call, inheritance, program, OBSTACLE_NONE };
    /* A vfork child has a new table, and so no locks. */
    if (!inheritance->may_hold_locks || !activity_allows_caller() ||
        !safepoint_run_parked(NULL, examine_with_own_descriptors, &examination))
        examine(&examination);
    if (examination.obstacle == OBSTACLE_NO_FILE)
        return OBSTACLE_NO_FILE;
    if (confinement_forbids_preload())
        return OBSTACLE_FILTER;
    return environment_get(call->environment, PARENT_VARIABLE) ? OBSTACLE_OTHER_LAUNCHER
                                                               : examination.obstacle;
}

static void announce_launch(const struct exec_call *call, struct channel_header *header,
                            const char *program)
{
    char bytes[MAX_WORDS_SIZE];
    struct text_buffer words = TEXT_BUFFER(bytes);
    text_add_words(&words, call->words);
    header->command_size = (uint32_t)words.length;
    announce(header, program, words.bytes);
}

/* What bilge adds must not be what makes the environment too large. */
static int perform(const struct exec_call *call, char *const *environment)
{
    int result = call->perform(call, environment);
    bool too_large = call->child ? result == E2BIG : errno == E2BIG;
    return too_large ? call->perform(call, call->environment) : result;
}

static __attribute__((noinline)) int follow(const struct exec_call *call)
{
    /* Before the library has started, the environment still holds what this process inherited. */
    struct inheritance own = process_identity.inheritance, *inheritance = &own;
    if (!inheritance->options || !call->path)
        return call->perform(call, call->environment);

    if (activity_is_silenced())
        return call->perform(
            call, environment_for_child(call->environment, NULL,
                                        alloca(environment_room(call->environment, NULL))));

    char program[EXECUTABLE_PATH_SIZE];
    enum obstacle obstacle = exec_examine(call, inheritance, program);
    if (obstacle_forbids_preload(obstacle))
        inheritance = NULL;
    char *const *environment = call->environment;
    if (obstacle != OBSTACLE_OTHER_LAUNCHER)
        environment = environment_for_child(environment, inheritance,
                                            alloca(environment_room(environment, inheritance)));

    struct channel_header header = announce_header(CHANNEL_LAUNCHING);
    header.obstacle = (uint16_t)obstacle;
    if (call->child) {
        int error = perform(call, environment);
        header.event = CHANNEL_SPAWNED;
        header.ppid = header.pid;
        header.pid = (uint32_t)*call->child;
        if (!error && header.pid)
            announce_launch(call, &header, program);
        return error;
    }

    /* A shell tries each folder of PATH in turn, which is no news. */
    if (obstacle != OBSTACLE_NO_FILE)
        announce_launch(call, &header, program);
    process_before_exec();
    int result = perform(call, environment);
    process_after_failed_exec();
    header.event = CHANNEL_EXEC_FAILED;
    if (obstacle != OBSTACLE_NO_FILE)
        announce_launch(call, &header, program);
    return result;
}

/* Only a launcher can take a record back when the exec fails. Valgrind and LeakSanitizer write no
 * log here, and a system program's leaks are not worth a check for each command of a script. */
static bool wants_check(void)
{
    const struct options *options = &process_options;
    return options->launcher && options->detect_leaks && !options->collect && !options->memcheck &&
           (options->gate || !process_identity.lsan.log_path) && activity_allows_caller() &&
           !process_is_vfork_child() && modules_include_users() &&
           (!process_identity.forked || threads_count_allocations() > 0);
}

static __attribute__((noinline)) void check_before(const struct exec_call *call)
{
    struct inheritance inheritance = process_identity.inheritance;
    char program[EXECUTABLE_PATH_SIZE];
    if (exec_examine(call, &inheritance, program) == OBSTACLE_NO_FILE)
        return;
    ending_note_foreign_malloc();
    const long arguments[6] = { (long)call->path, (long)call->words, (long)call->environment };
    struct parking parking = { call->callers_roots, .arguments = call->listed ?: arguments };
    struct check_request request = { RECORD_RUNNING, .parking = &parking, .precedes_exec = true,
                                     /* The gate must learn that the user's code was checked. */
                                     .is_silent_if_clean = !process_options.gate };
    request.exit_stack =
        backtrace_capture(&(struct backtrace_memo){ 0 }, CALL_FRAME(), RECORD_FREE);
    check_process(&request);
}

int exec_follow(const struct exec_call *call)
{
    if (!call->child && call->path && wants_check())
        check_before(call);
    return follow(call);
}

pid_t exec_pid_behind(int pidfd)
{
    int saved_errno = errno;
    pid_t (*get_pid)(int) = next_symbol("pidfd_getpid");
    pid_t pid = get_pid(pidfd);
    errno = saved_errno;
    return pid > 0 ? pid : 0;
}
