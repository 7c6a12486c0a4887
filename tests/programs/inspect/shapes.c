/* shapes STEP...: builds something for each step, prints its pid and an address, and waits for the
 * end of its input. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define STEP static __attribute__((noipa)) void
#define SITE static __attribute__((noipa)) void *

struct node {
    struct node *next, *previous;
};

struct {
    long version;
    void **table;
} registry = { .version = 1 };

static void *subject;
static unsigned long hidden_subject;
void *shared_twice[2];
struct node *ring;
_Thread_local void *per_thread;

static void *allocated(size_t size)
{
    void *block = calloc(1, size);
    if (!block)
        abort();
    return block;
}

SITE make_table(void)
{
    return allocated(1000 * sizeof(void *));
}

SITE make_entry(void)
{
    return allocated(1000);
}

SITE make_shared(void)
{
    return allocated(5000);
}

SITE make_owner(void)
{
    void **owner = allocated(16);
    *owner = subject;
    return owner;
}

SITE make_other(size_t size)
{
    return allocated(size);
}

STEP table(void)
{
    registry.table = make_table();
    for (int i = 0; i < 1000; i++)
        registry.table[i] = make_entry();
}

/* Two blocks hold one, so neither retains it, though their site would together. */
STEP shared(void)
{
    subject = make_shared();
    shared_twice[0] = make_owner();
    shared_twice[1] = make_owner();
    hidden_subject = ~(unsigned long)subject;
    subject = NULL;
}

STEP cycle(void)
{
    struct node *last = ring = allocated(sizeof *ring);
    for (volatile int i = 1; i < 7; i++)
        last = last->next = allocated(sizeof *ring);
    last->next = ring;
}

STEP lose(void)
{
    hidden_subject = ~(unsigned long)make_other(777);
}

static void *hold_on_stack(void *ready)
{
    void *volatile local = make_other(3001);
    per_thread = make_other(3002);
    pthread_barrier_wait(ready);
    pause();
    return local;
}

STEP roots(void)
{
    static pthread_barrier_t ready;
    pthread_t thread;
    pthread_barrier_init(&ready, NULL, 2);
    pthread_create(&thread, NULL, hold_on_stack, &ready);
    pthread_barrier_wait(&ready);
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0],
              &(struct epoll_event){ EPOLLIN, { .ptr = make_other(3003) } });
    *(void **)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) =
        make_other(3004);
}

/* Uses up a line of input for each 8 MiB. */
STEP map(void)
{
    enum { SIZE = 8 << 20 };
    do {
        memset(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
               SIZE);
        dprintf(STDOUT_FILENO, "%d 0\n", getpid());
    } while (read(STDIN_FILENO, &(char){ 0 }, 1) > 0);
    exit(0);
}

STEP worker(void)
{
    if (fork() != 0)
        return;
    lose();
    hidden_subject = 0;
    shared_twice[0] = make_other(4321);
}

STEP drop(void)
{
    if (setgid(65534) != 0 || setuid(65534) != 0)
        abort();
}

STEP dumpable(void)
{
    prctl(PR_SET_DUMPABLE, 1);
}

STEP undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
}

static int nothing(void *unused)
{
    return unused != NULL;
}

/* libc starts this thread without pthread_create. */
STEP c11(void)
{
    thrd_t thread;
    thrd_create(&thread, nothing, NULL);
    thrd_join(thread, NULL);
}

STEP ready(void)
{
    volatile char scrub[8192] = { 0 };
    dprintf(STDOUT_FILENO, "%d %lx\n", getpid() + scrub[0], ~hidden_subject + 8);
}

STEP await(void)
{
    ready();
    if (read(STDIN_FILENO, &(char){ 0 }, 1) < 0)
        abort();
}

STEP compute(void)
{
    ready();
    for (volatile int forever = 1; forever;)
        continue;
}

STEP leave(void)
{
    __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
}

STEP alone(void)
{
    if (unshare(CLONE_THREAD) != 0)
        abort();
}

int main(int argc, char **argv)
{
#define NAMED(step)                                                                                \
    {                                                                                              \
#step, step                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = { NAMED(table),    NAMED(shared), NAMED(cycle),      NAMED(lose),  NAMED(roots),
                  NAMED(map),      NAMED(worker), NAMED(drop),       NAMED(c11),   NAMED(await),
                  NAMED(dumpable), NAMED(leave),  NAMED(undumpable), NAMED(alone), NAMED(compute) };
    for (int i = 1; i < argc; i++)
        for (size_t s = 0; s < sizeof steps / sizeof *steps; s++)
            if (strcmp(argv[i], steps[s].name) == 0)
                steps[s].run();
    await();
}
