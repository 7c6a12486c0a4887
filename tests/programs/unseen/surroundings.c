/* The program changes what it may do or see, or starts processes in unusual ways. */
#include "scenario.h"

#include <grp.h>
#include <linux/sched.h>
#include <sched.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <ucontext.h>

enum { NOBODY = 65534, STACK_SIZE = 256 << 10 };

/* With a pointer on the stack and one in a pipe. */
static NOINLINE void work(void)
{
    static int ends[2];
    static void *volatile passing;
    void *volatile memory = keepsake();
    int piped = pipe(ends) == 0;
    passing = keepsake();
    CHECK(!piped || write(ends[1], (void *)&passing, sizeof passing) == sizeof passing);
    passing = piped ? NULL : passing;
    waste();
    CHECK(!piped || read(ends[0], (void *)&passing, sizeof passing) == sizeof passing);
    check_keepsake(passing);
    check_keepsake(memory);
    passing = NULL;
}

static void *rest_forever(void *unused)
{
    for (;;)
        rest();
    return unused;
}

static void *spin_forever(void *unused)
{
    for (;;)
        sched_yield();
    return unused;
}

static void limit(int resource, rlim_t value)
{
    CHECK(setrlimit(resource, &(struct rlimit){ value, value }) == 0);
}

static void become_capable(int flags)
{
    NEED(unshare(flags) == 0 || unshare(CLONE_NEWUSER | flags) == 0);
}

static void become_nobody(void)
{
    NEED(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static int count_lines(const char *path)
{
    int lines = 0;
    FILE *file = fopen(path, "r");
    CHECK(file);
    for (int byte; (byte = getc(file)) != EOF;)
        lines += byte == '\n';
    fclose(file);
    return lines;
}

SCENARIO(chroot_without_proc)
{
    become_capable(CLONE_NEWNS);
    start(spin_forever);
    CHECK(chroot(".") == 0 && chdir("/") == 0);
    work();
}

SCENARIO(unchecked_chroot_then_close_all)
{
    become_capable(CLONE_NEWNS);
    CHECK(chroot(".") == 0 && chdir("/") == 0);
    closefrom(3);
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    work();
}

SCENARIO(unchecked_proc_mounted_over)
{
    become_capable(CLONE_NEWNS);
    NEED(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
         mount("none", "/proc", "tmpfs", 0, NULL) == 0);
    work();
}

SCENARIO(new_network)
{
    waste();
    become_capable(CLONE_NEWNET);
    work();
}

SCENARIO(raw_unshare)
{
    waste();
    CHECK(syscall(SYS_unshare, CLONE_VM) == 0);
}

SCENARIO(nobody)
{
    start(spin_forever);
    become_nobody();
    work();
}

/* No thread may be left with the old user. */
SCENARIO(raw_setuid)
{
    waste();
    NEED(syscall(SYS_setuid, NOBODY) == 0);
    struct stat tasks;
    CHECK(stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3);
    work();
}

SCENARIO(resting_thread)
{
    start(rest_forever);
    await_rest();
    nap(10);
    CHECK(open("/dev/null", O_RDONLY) >= 0);
    work();
}

SCENARIO(not_dumpable)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    work();
}

SCENARIO(data_limit)
{
    limit(RLIMIT_DATA, 64 << 20);
    work();
}

SCENARIO(descriptors_used_up)
{
    limit(RLIMIT_NOFILE, 32);
    start(spin_forever);
    while (dup(0) >= 0)
        continue;
    work();
}

SCENARIO(idle_with_three_descriptors)
{
    limit(RLIMIT_NOFILE, 3);
    work();
}

SCENARIO(no_more_processes)
{
    start(rest_forever);
    await_rest();
    if (getuid() == 0)
        become_nobody();
    limit(RLIMIT_NPROC, 0);
    work();
}

SCENARIO(unchecked_no_pending_signals)
{
    start(spin_forever);
    limit(RLIMIT_SIGPENDING, 0);
    work();
}

SCENARIO(no_file_size)
{
    limit(RLIMIT_FSIZE, 0);
    work();
}

SCENARIO(locked_memory)
{
    NEED(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    NEED(munmap(map_anonymous(48 << 20, MAP_PRIVATE), 48 << 20) == 0);
    work();
}

SCENARIO(locked_memory_within_limit)
{
    NEED(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) == 0);
    if (getuid() == 0)
        become_nobody();
    NEED(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    for (int i = 0; i < 100; i++)
        free(block(1 << 20, 1));
    CHECK(munmap(map_anonymous(2 << 20, MAP_PRIVATE), 2 << 20) == 0);
    /* Natively the waste would break the limit. */
    wasting = wasting && dlsym(RTLD_DEFAULT, "mallocx");
    work();
}

SCENARIO(bounded_mappings)
{
    static void *volatile blocks[1000];
    int before = count_lines("/proc/self/maps");
    for (int i = 0; i < 1000; i++)
        blocks[i] = malloc(20000 + (size_t)i * 20);
    for (int i = 0; i < 1000; i += 2) {
        free(blocks[i]);
        blocks[i] = NULL;
    }
    work();
    CHECK(count_lines("/proc/self/maps") < before + 40);
}

SCENARIO(descriptor_numbers)
{
    pthread_t waster = waste_in_background();
    int first = dup(0);
    do
        CHECK(close(first) == 0 && dup(0) == first && fcntl(first + 1, F_GETFD) == -1);
    while (churning);
    join(waster);
}

/* Nobody else may hold the other end of a pipe that the program closes. */
SCENARIO(prompt_end_of_file)
{
    pthread_t waster = waste_in_background();
    do {
        int ends[2];
        char byte;
        CHECK(pipe2(ends, O_NONBLOCK) == 0 && close(ends[1]) == 0);
        CHECK(read(ends[0], &byte, 1) == 0 && close(ends[0]) == 0);
    } while (churning);
    join(waster);
}

SCENARIO(file_lock_kept)
{
    struct flock whole = { .l_type = F_WRLCK };
    int file = open("locked", O_RDWR | O_CREAT, 0600);
    CHECK(fcntl(file, F_SETLK, &whole) == 0);
    work();
    pid_t child = fork();
    if (child == 0)
        _exit(fcntl(file, F_SETLK, &whole) == 0);
    expect_exit(child, 0);
}

/* A mapping holds its file open, and with it the lock. */
SCENARIO(lock_of_mapped_file_released)
{
    pthread_t waster = waste_in_background();
    do {
        int file = open("mapped", O_RDWR | O_CREAT, 0600);
        CHECK(flock(file, LOCK_EX | LOCK_NB) == 0);
        void *pages = mmap(NULL, 4096, PROT_READ, MAP_SHARED, file, 0);
        CHECK(pages != MAP_FAILED && close(file) == 0 && munmap(pages, 4096) == 0);
    } while (churning);
    join(waster);
}

static ucontext_t scheduler, coroutine;

static void spin_in_coroutine(void)
{
    while (churning)
        continue;
}

SCENARIO(coroutine_with_no_room_for_a_signal)
{
    enum { NEIGHBOUR = 16 << 10, OWN = 1 << 10 };
    char *memory = block(NEIGHBOUR + OWN, 3);
    pthread_t waster = waste_in_background();
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){ .ss_sp = memory + NEIGHBOUR, .ss_size = OWN };
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, spin_in_coroutine, 0);
    CHECK(swapcontext(&scheduler, &coroutine) == 0 && intact(memory, NEIGHBOUR, 3));
    join(waster);
    free(memory);
}

SCENARIO(no_children_of_any_kind)
{
    pthread_t waster = waste_in_background();
    do
        CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    while (churning);
    join(waster);
}

extern void *libc_malloc(size_t) __asm__("__libc_malloc");
extern void libc_free(void *) __asm__("__libc_free");

SCENARIO(libc_allocator)
{
    void *(*by_handle)(size_t) = dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc");
    void **first = libc_malloc(8), **second = by_handle(8);
    *first = keepsake();
    *second = keepsake();
    work();
    check_keepsake(*first);
    check_keepsake(*second);
    free(first);
    libc_free(second);
}

/* push %rbx; call *%rdi; pop %rbx; ret */
SCENARIO(generated_code)
{
    void *code = memcpy(map_anonymous(4096, MAP_PRIVATE), "\x53\xff\xd7\x5b\xc3", 5);
    CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(void (*)(void)))code)(work);
}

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
                (char *[]){ arguments[0], "not_dumpable", arguments[2], NULL }, NULL);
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
