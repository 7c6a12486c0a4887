/* Each loses the decoy and ends in its own way. */
#include "scenario.h"

#include <err.h>
#include <sys/stat.h>
#include <threads.h>

#define ENDING(name, ...)                                                                          \
    SCENARIO(name)                                                                                 \
    {                                                                                              \
        waste();                                                                                   \
        conclude();                                                                                \
        __VA_ARGS__;                                                                               \
        for (;;)                                                                                   \
            pause();                                                                               \
    }

static void raise_again(int number)
{
    raise(number);
}

static void restore_and_raise(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void exit_in_handler(int number)
{
    exit(number); /* NOLINT(bugprone-signal-handler): programs do */
}

static void handle_once(int number)
{
    struct sigaction action = { .sa_handler = raise_again, .sa_flags = (int)SA_RESETHAND };
    CHECK(sigaction(number, &action, NULL) == 0);
}

static void exit_again(void)
{
    _exit(9);
}

static void *end_later(void *unused)
{
    nap(20);
    return unused;
}

static void *exit_too(void *unused)
{
    (void)unused;
    _exit(3);
}

static void *kill_and_exit(void *unused)
{
    (void)unused;
    kill(getpid(), SIGTERM);
    CHECK(write(STDOUT_FILENO, "survived\n", 9) == 9);
    _exit(1);
}

static void write_to_nobody(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && write(ends[1], "", 1) < 0);
}

static void block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

static void use_signal_stack(size_t size)
{
    char *memory = map_anonymous(1 << 16, MAP_PRIVATE);
    CHECK(mprotect(memory, 4096, PROT_NONE) == 0);
    NEED(sigaltstack(&(stack_t){ .ss_sp = memory + 4096, .ss_size = size }, NULL) == 0);
}

static void *exit_from_here(void *unused)
{
    (void)unused;
    exit(3);
}

static void start_small(void *(*routine)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 16384);
    CHECK(pthread_create(&(pthread_t){ 0 }, &attributes, routine, NULL) == 0);
}

ENDING(by_exit_on_small_stack, start_small(exit_from_here))
ENDING(by_signal_on_small_stack, use_signal_stack(6200), raise(SIGTERM))
static void become_daemon(void)
{
    struct stat null;
    char folder[2];
    int out = dup(STDOUT_FILENO);
    CHECK(daemon(0, 0) == 0);
    if (getsid(0) == getpid() && getcwd(folder, sizeof folder) &&
        fstat(STDERR_FILENO, &null) == 0 && S_ISCHR(null.st_mode))
        dprintf(out, "detached\n");
    _exit(0);
}

ENDING(by_daemon, become_daemon())
ENDING(by_exit, exit(3))
ENDING(by_errx, errx(3, "ending"))
ENDING(by_bare_exit, _Exit(3))
ENDING(by_quick_exit, quick_exit(3))
ENDING(by_raw_exit_group, syscall(SYS_exit_group, 3))
ENDING(by_raw_exit, syscall(SYS_exit, 3))
ENDING(by_last_thread, start(end_later), pthread_exit(NULL))
ENDING(by_only_thread, thrd_exit(3))
ENDING(by_two_threads, start(exit_too), _exit(3))
ENDING(by_exit_in_exit, atexit(exit_again), exit(3))
ENDING(by_exit_in_handler, signal(SIGUSR1, exit_in_handler), raise(SIGUSR1))
ENDING(by_exit_without_descriptors, closefrom(0), exit(3))
ENDING(by_exit_with_signals_blocked, block_all(), raise(SIGTERM), exit(3))
ENDING(by_sigterm, raise(SIGTERM))
ENDING(by_sigint, kill(getpid(), SIGINT))
ENDING(by_sighup, kill(getpid(), SIGHUP))
ENDING(by_real_time_signal, raise(SIGRTMIN + 3))
ENDING(by_alarm_in_wait, ualarm(1000, 0))
ENDING(by_broken_pipe, write_to_nobody())
ENDING(by_signal_from_thread, start(kill_and_exit))
ENDING(by_signal_restored, signal(SIGINT, restore_and_raise), raise(SIGINT))
ENDING(by_signal_reset, handle_once(SIGTERM), raise(SIGTERM))
ENDING(by_signal_reset_in_system_v, sysv_signal(SIGTERM, raise_again), raise(SIGTERM))
ENDING(crash_by_abort, abort())
ENDING(crash_by_fault, *(volatile int *)(uintptr_t)(wasting + 8) = 0)
ENDING(crash_by_sigkill, raise(SIGKILL))
