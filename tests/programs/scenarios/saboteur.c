/* saboteur fail|kill|delay|slow CALL ONE_IN COMMAND...: runs a command, and at one in so many uses
 * of the call either fails it, in a snapshot or any thread but the first, or kills the snapshot
 * that makes it. A delay hits once, in a later thread of any descendant. A slow call waits 50 ms
 * each time. The count goes to standard error. */
#include "case.h"

#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/syscall.h>

static _Noreturn void run(const char *call, char **command, volatile int *listener)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    CHECK(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, seccomp_syscall_resolve_name(call), 0) == 0);
    *listener = seccomp_load(filter) == 0 ? seccomp_notify_fd(filter) : -1;
    execv(command[0], command);
    _exit(127);
}

static int is_snapshot(pid_t task)
{
    char text[32];
    snprintf(text, sizeof text, "/proc/%d/comm", task);
    int file = open(text, O_RDONLY);
    int matches = read(file, text, sizeof text) == 15 && memcmp(text, "bilge-snapshot\n", 15) == 0;
    close(file);
    return matches;
}

int main(int argc, char **argv)
{
    CHECK(argc > 4);
    volatile int *listener = map_anonymous(sizeof *listener, MAP_SHARED);
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        run(argv[2], argv + 4, listener);
    while (!*listener)
        nap(1);
    if (*listener < 0)
        return 77;

    int kills = strcmp(argv[1], "kill") == 0, count = 0, status;
    int slows = strcmp(argv[1], "slow") == 0, delays = slows || strcmp(argv[1], "delay") == 0;
    unsigned seed = 1;
    struct seccomp_notif *call;
    struct seccomp_notif_resp *answer;
    CHECK(seccomp_notify_alloc(&call, &answer) == 0);
    while (waitpid(child, &status, WNOHANG) == 0) {
        struct pollfd ready = { *listener, POLLIN, 0 };
        memset(call, 0, sizeof *call);
        if (poll(&ready, 1, 5) < 1 || !(ready.revents & POLLIN) ||
            seccomp_notify_receive(*listener, call) != 0)
            continue;
        pid_t task = (pid_t)call->pid;
        if (delays && (slows || count == 0) && tgkill(task, task, 0) != 0) {
            count++;
            nap(slows ? 50 : 2000);
        }
        int chosen = !delays && task != child && rand_r(&seed) % strtol(argv[3], NULL, 10) == 0 &&
                     (is_snapshot(task) || (!kills && tgkill(child, task, 0) == 0));
        count += chosen;
        if (chosen && kills)
            kill(task, SIGKILL);
        *answer =
            (struct seccomp_notif_resp){ .id = call->id,
                                         .error = chosen ? -ENOMEM : 0,
                                         .flags = !chosen * SECCOMP_USER_NOTIF_FLAG_CONTINUE };
        seccomp_notify_respond(*listener, answer);
    }
    fprintf(stderr, "sabotaged %d\n", count);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
