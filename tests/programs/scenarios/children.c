/* The program starts processes in unusual ways. */
#include "surroundings.h"

#include <linux/sched.h>
#include <spawn.h>

enum { STACK_SIZE = 256 << 10 };

static void allocate_a_little(void)
{
    free(block(100000, 1));
    free(block(10, 1));
}

static void fork_during_waste(pid_t (*way)(void))
{
    pthread_t waster = waste_in_background();
    do {
        pid_t child = way();
        if (child == 0) {
            if (way == fork)
                allocate_a_little();
            _exit(5);
        }
        expect_exit(child, 5);
    } while (churning);
    join(waster);
}

SCENARIO(fork_handlers_allocate)
{
    CHECK(pthread_atfork(allocate_a_little, allocate_a_little, allocate_a_little) == 0);
    fork_during_waste(fork);
}

SCENARIO(fork_without_handlers)
{
    fork_during_waste(_Fork);
}

SCENARIO(spawning)
{
    pthread_t waster = waste_in_background();
    do {
        pid_t child;
        CHECK(posix_spawnp(&child, "true", NULL, NULL, (char *[]){ "true", NULL }, environ) == 0);
        expect_exit(child, 0);
        if ((child = vfork()) == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            execlp("false", "false", NULL);
            _exit(9);
        }
        expect_exit(child, 1);
    } while (churning);
    join(waster);
}

static void fork_here(int number)
{
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_kill, getpid(), SIGKILL);
    CHECK(waitpid(child, &number, 0) == child);
    ualarm(300, 0);
}

SCENARIO(fork_in_handler)
{
    work();
    signal(SIGALRM, fork_here);
    ualarm(300, 0);
    for (long end = now_ms() + 200; now_ms() < end;) {
        void *volatile memory = malloc(50000);
        free(memory);
    }
    signal(SIGALRM, SIG_IGN);
    work();
}

static FILE *busy_stream;

static void *allocate_with_stream_locked(void *unused)
{
    flockfile(busy_stream);
    rest();
    nap(100);
    free(block(1 << 20, 1));
    funlockfile(busy_stream);
    return unused;
}

static void *flush_all(void *unused)
{
    fflush(NULL);
    return unused;
}

/* fork waits for the list of streams, whose holder waits for a stream, whose holder allocates. */
SCENARIO(fork_behind_stdio)
{
    CHECK((busy_stream = tmpfile()));
    pthread_t holder = start(allocate_with_stream_locked);
    await_rest();
    pthread_t flusher = start(flush_all);
    nap(30);
    resume();
    pid_t child = fork();
    if (child == 0)
        _exit(fflush(NULL));
    expect_exit(child, 0);
    join(holder);
    join(flusher);
    work();
}

static int share_memory(void *flag)
{
    *(volatile int *)flag = 1;
    return 6;
}

static void clone_in_own_memory(int flags)
{
    static int flag;
    char *stack = map_anonymous(STACK_SIZE, MAP_PRIVATE);
    expect_exit(clone(share_memory, stack + STACK_SIZE, CLONE_VM | SIGCHLD | flags, &flag), 6);
    CHECK(flag);
    work();
}

SCENARIO(clone_like_vfork)
{
    clone_in_own_memory(CLONE_VFORK);
}

SCENARIO(clone_sharing_memory)
{
    clone_in_own_memory(0);
}

static int leave_at_once(void *unused)
{
    (void)unused;
    _exit(6);
}

SCENARIO(clone_sharing_memory_exits)
{
    char *stack = map_anonymous(STACK_SIZE, MAP_PRIVATE);
    expect_exit(clone(leave_at_once, stack + STACK_SIZE, CLONE_VM | SIGCHLD, NULL), 6);
    work();
}

static void *volatile handed_over;
static volatile int released;

static int hold_in_register(void *unused)
{
    (void)unused;
    void *memory = handed_over;
    handed_over = NULL;
    while (!released)
        __asm__ volatile("" : "+r"(memory));
    handed_over = memory;
    return 0;
}

static NOINLINE void hand_over(void)
{
    handed_over = keepsake();
}

static void *waste_and_release(void *unused)
{
    waste();
    released = 1;
    return unused;
}

SCENARIO(idle_while_clone_holds_pointer)
{
    char *stack = map_anonymous(STACK_SIZE, MAP_PRIVATE);
    hand_over();
    pid_t child = clone(hold_in_register, stack + STACK_SIZE, CLONE_VM | SIGCHLD, NULL);
    join(start(waste_and_release));
    expect_exit(child, 0);
    check_keepsake(handed_over);
}

/* In the rest, a child does the work and loses a decoy of its own. */

static int work_in_child(void *unused)
{
    (void)unused;
    work();
    lose(DECOY);
    scrub();
    return 0;
}

static void finish_fork(long child)
{
    if (child == 0)
        syscall(SYS_exit_group, work_in_child(NULL));
    expect_exit((pid_t)child, 0);
}

SCENARIO(child_by_raw_fork)
{
    finish_fork(syscall(SYS_fork));
}

SCENARIO(child_by_raw_clone)
{
    finish_fork(syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL));
}

SCENARIO(child_by_clone3)
{
    long child = syscall(SYS_clone3, &(struct clone_args){ .exit_signal = SIGCHLD },
                         sizeof(struct clone_args));
    NEED(child >= 0);
    finish_fork(child);
}

SCENARIO(child_by_clone)
{
    static char stack[STACK_SIZE];
    expect_exit(clone(work_in_child, stack + STACK_SIZE, SIGCHLD, NULL), 0);
}

static void *fork_from_thread(void *unused)
{
    finish_fork(fork());
    return unused;
}

SCENARIO(child_of_thread)
{
    join(start(fork_from_thread));
}

SCENARIO(child_is_first_process)
{
    become_capable(CLONE_NEWPID);
    pid_t child = fork();
    if (child == 0) {
        CHECK(getpid() == 1);
        ualarm(1000, 1000);
        CHECK(usleep(20000) == 0);
        start(spin_forever);
    }
    finish_fork(child);
}

SCENARIO(child_by_raw_exec)
{
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_execve, arguments[0],
                (char *[]){ arguments[0], "no_children_left", arguments[2], NULL }, NULL);
    expect_exit(child, 0);
}

SCENARIO(exec_during_collection)
{
    waste_in_background();
    nap(10);
    execl(arguments[0], arguments[0], "no_children_left", arguments[2], NULL);
}

SCENARIO(no_children_left)
{
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    work();
}
