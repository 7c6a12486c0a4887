/* The program changes what it may do or see. */
#include "surroundings.h"

#include <spawn.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <ucontext.h>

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

/* The kernel will not age a locked page. */
static int is_locked(const char *memory)
{
    return madvise((void *)((uintptr_t)memory & -4096UL), 4096, MADV_COLD) != 0 && errno == EINVAL;
}

static NOINLINE void expect_blocks_locked(char *earlier)
{
    CHECK(is_locked(earlier));
    free(earlier);
    for (size_t size = 1; size < 2 << 20; size *= 3) {
        char *memory = realloc(malloc(size), size + size / 2);
        CHECK(is_locked(memory) && is_locked(memory + size + size / 2 - 1));
        free(memory);
    }
}

SCENARIO(locked_memory_within_limit)
{
    char *earlier = malloc(100);
    NEED(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) == 0);
    if (getuid() == 0)
        become_nobody();
    NEED(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    expect_blocks_locked(earlier);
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

static void expect_locked(int file)
{
    struct flock whole = { .l_type = F_WRLCK };
    CHECK(fcntl(file, F_OFD_GETLK, &whole) == 0 && whole.l_pid == getpid());
}

/* As a program does to have only one instance. */
SCENARIO(lock_on_own_executable_kept)
{
    enum { LOCKED = 50 };
    if (fcntl(LOCKED, F_GETFD) >= 0) {
        expect_locked(LOCKED);
        work();
        return;
    }
    pid_t child;
    CHECK(dup2(open(arguments[0], O_RDONLY), LOCKED) == LOCKED);
    CHECK(fcntl(LOCKED, F_SETLK, &(struct flock){ .l_type = F_RDLCK }) == 0);
    CHECK(posix_spawn(&child, arguments[0], NULL, NULL, (char *[]){ "none", NULL }, environ) == 0);
    expect_exit(child, 2);
    expect_locked(LOCKED);
    fexecve(LOCKED, arguments, environ);
}

/* A mapping holds its file open, and with it the lock. */
static void lock_and_map(int sharing, int by_fcntl)
{
    pthread_t waster = waste_in_background();
    do {
        int file = open("mapped", O_RDWR | O_CREAT, 0600);
        CHECK((by_fcntl ? fcntl(file, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK })
                        : flock(file, LOCK_EX | LOCK_NB)) == 0);
        void *pages = mmap(NULL, 4096, PROT_READ, sharing, file, 0);
        CHECK(pages != MAP_FAILED && close(file) == 0 && munmap(pages, 4096) == 0);
    } while (churning);
    join(waster);
}

SCENARIO(lock_of_mapped_file_released)
{
    lock_and_map(MAP_SHARED, 0);
}

SCENARIO(lock_of_privately_mapped_file_released)
{
    lock_and_map(MAP_PRIVATE, 0);
}

SCENARIO(description_lock_of_privately_mapped_file_released)
{
    lock_and_map(MAP_PRIVATE, 1);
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
