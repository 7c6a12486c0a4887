/* The program installs a seccomp filter. Those named strict_* leave bilge no way to work. */
#include "scenario.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>

static void add_rules(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    char *copy = strdup(names), *rest = copy;
    for (char *name; (name = strsep(&rest, " "));)
        if (seccomp_syscall_resolve_name(name) >= 0)
            CHECK(seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(name), 0) == 0);
    free(copy);
}

static scmp_filter_ctx volatile loaded;

static void load(uint32_t otherwise, uint32_t action, const char *names)
{
    loaded = seccomp_init(otherwise);
    add_rules(loaded, action, names);
    CHECK(seccomp_attr_set(loaded, SCMP_FLTATR_CTL_TSYNC, 1) == 0);
    NEED(seccomp_load(loaded) == 0);
}

static void allow_only(const char *names)
{
    load(SCMP_ACT_KILL_PROCESS, SCMP_ACT_ALLOW, names);
}

static void kill_on(const char *names)
{
    load(SCMP_ACT_ALLOW, SCMP_ACT_KILL_PROCESS, names);
}

static NOINLINE void work(void)
{
    void *volatile memory = keepsake();
    waste();
    check_keepsake(memory);
}

#define OF_MALLOC_AND_PUTS "brk write exit_group newfstatat fstat getrandom "

SCENARIO(strict_only_brk)
{
    waste();
    allow_only(OF_MALLOC_AND_PUTS);
    work();
}

static void on_signal(int number)
{
    (void)number;
}

SCENARIO(strict_with_signals)
{
    pid_t self = getpid();
    allow_only(OF_MALLOC_AND_PUTS "mmap munmap mremap rt_sigaction rt_sigreturn kill "
                                  "clock_nanosleep");
    signal(SIGUSR1, on_signal);
    kill(self, SIGUSR1);
    nap(1);
    work();
    free(realloc(block(1 << 20, 1), 30 << 20));
    conclude();
    kill(self, SIGTERM);
}

static void *work_on_thread(void *unused)
{
    work();
    return unused;
}

SCENARIO(strict_with_threads_and_children)
{
    pthread_t waster = waste_in_background();
    allow_only(OF_MALLOC_AND_PUTS "mmap munmap mprotect madvise futex clone clone3 exit rseq "
                                  "set_robust_list rt_sigprocmask wait4");
    join(waster);
    join(start(work_on_thread));
    pid_t child = fork();
    work();
    if (child == 0)
        _exit(4);
    expect_exit(child, 4);
}

SCENARIO(strict_mode)
{
    free(block(100, 1));
    NEED(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    for (int i = 0; i < 1000; i++)
        free(block((size_t)i * 20 + 1, 1));
    CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
    syscall(SYS_exit, 0);
}

SCENARIO(strict_without_sockets)
{
    kill_on("socket");
    work();
    CHECK(system("exit 3") == 3 << 8);
}

SCENARIO(strict_with_errors)
{
    load(SCMP_ACT_ERRNO(EPERM), SCMP_ACT_ALLOW, OF_MALLOC_AND_PUTS);
    work();
}

SCENARIO(without_tracing)
{
    kill_on("ptrace process_vm_readv mincore sysinfo userfaultfd");
    work();
}

SCENARIO(without_new_tasks)
{
    waste();
    kill_on("clone clone3 fork vfork execve");
    work();
}

SCENARIO(fatal_to_children)
{
    kill_on("getppid");
    work();
    pid_t child = fork();
    if (child == 0)
        execl("/bin/true", "true", NULL);
    expect_exit(child, 0);
}

SCENARIO(by_arguments)
{
    loaded = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(loaded, SCMP_ACT_KILL_PROCESS, SCMP_SYS(socket), 1,
                     SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    seccomp_rule_add(loaded, SCMP_ACT_KILL_PROCESS, SCMP_SYS(mmap), 1,
                     SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC));
    seccomp_rule_add(loaded, SCMP_ACT_KILL_PROCESS, SCMP_SYS(clone), 1,
                     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
    NEED(seccomp_load(loaded) == 0);
    work();
}

/* The kernel refuses this one, so nothing changes. */
SCENARIO(not_permitted)
{
    struct sock_filter kill_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    NEED(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0 && (getuid() != 0 || setuid(65534) == 0));
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &kill_all }) == -1);
    CHECK(errno == EACCES);
    work();
}
