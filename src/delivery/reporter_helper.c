#include "delivery/reporter_alone.h"

#include "os/clock.h"
#include "os/cpu.h"
#include "os/memory.h"
#include "os/signals.h"
#include "process/identity.h"
#include "protocol/channel.h"
#include "protocol/executable.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_SIZE = 32 << 10 };

/* Lies at the far end of the keeper's stack and the helper's. */
struct errand {
    char program[EXECUTABLE_PATH_SIZE];
    int ends[2]; /* ours, and the helper's */
};

static bool find_program(char program[EXECUTABLE_PATH_SIZE])
{
    struct text_buffer path = text_buffer_over(program, EXECUTABLE_PATH_SIZE);
    text_add(&path, process_identity.library);
    long library = os_syscall(SYS_open, program, O_PATH | O_CLOEXEC);
    if (library >= 0) {
        executable_real_path(library, program);
        os_syscall(SYS_close, library);
    }
    char *name = strrchr(program, '/');
    if (!name)
        return false;
    *name = '\0';
    const char *folder = strrchr(program, '/');
    bool uninstalled = folder && strcmp(folder, "/.libs") == 0;
    path.length = strlen(program);
    text_add(&path, "/", uninstalled ? ".." : BINDIR_FROM_LIBDIR, "/bilge");
    return os_syscall(SYS_access, program, X_OK) == 0;
}

static void become_helper(void *argument)
{
    const struct errand *errand = argument;
    const char *const words[] = { "bilge", CHANNEL_SERVE_COMMAND, NULL };
    os_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    os_syscall(SYS_execve, errand->program, words, process_identity.helper_environment);
}

/* An exec turns any exit signal into SIGCHLD, so the helper's parent must not be the program. */
static void keep_helper(void *argument)
{
    struct errand *errand = argument;
    os_syscall(SYS_close, errand->ends[0]);
    os_syscall(SYS_dup2, errand->ends[1], STDIN_FILENO); /* never itself: ours is the lower */
    os_syscall(SYS_close, errand->ends[1]);
    os_syscall(SYS_dup2, STDERR_FILENO, STDOUT_FILENO);

    os_signal_action(SIGCHLD, &(struct os_signal_action){ 0 }, NULL);
    long helper = os_clone(become_helper, errand, (char *)errand + STACK_SIZE,
                           CLONE_VM | CLONE_VFORK | SIGCHLD, NULL, 0);
    if (helper > 0)
        os_syscall(SYS_wait4, helper, NULL, 0);
}

bool helper_start(struct helper *helper)
{
    struct errand *errand = os_map_private((size_t)2 * STACK_SIZE);
    if (!errand)
        return false;
    *helper = (struct helper){ .connection = -1, .keeper = -1, .stacks = errand };
    if (find_program(errand->program) &&
        os_syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, errand->ends) == 0) {
        helper->connection = errand->ends[0];
        helper->keeper = os_clone(keep_helper, errand, (char *)errand + (size_t)2 * STACK_SIZE,
                                  CLONE_VM, NULL, 0);
        os_syscall(SYS_close, errand->ends[1]);
    }
    if (helper->keeper < 0)
        helper_finish(helper);
    return helper->keeper > 0;
}

void helper_finish(struct helper *helper)
{
    if (helper->keeper > 0) {
        /* The keeper holds the other end too, so this returns when both have ended. */
        char nothing;
        os_syscall(SYS_shutdown, helper->connection, SHUT_WR);
        channel_read(helper->connection, &nothing, sizeof nothing, 10 * OS_SECOND);
        os_syscall(SYS_kill, helper->keeper, SIGKILL);
        os_syscall(SYS_wait4, helper->keeper, NULL, __WCLONE);
    }
    os_syscall(SYS_close, helper->connection);
    os_unmap(helper->stacks, (size_t)2 * STACK_SIZE);
}

void reporter_check_files(void)
{
    const struct options *options = &process_options;
    if (!process_identity.read_own_options ||
        !(options->outputs.count > 0 || options->suppressions.count > 0 || options->baseline))
        return;

    /* Given no message, the helper only checks its options, and answers if they are bad. */
    char refusal = 0;
    struct helper helper;
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    if (helper_start(&helper)) {
        os_syscall(SYS_shutdown, helper.connection, SHUT_WR);
        channel_read(helper.connection, &refusal, sizeof refusal, 10 * OS_SECOND);
        helper_finish(&helper);
    }
    if (refusal == CHANNEL_BAD_OPTIONS)
        os_syscall(SYS_exit_group, STATUS_TROUBLE);
    os_set_signal_mask(mask);
}
