/* Takes the steps that its arguments name, each with a different kind of finding. */
#include "case.h"

#include <linux/aio_abi.h>
#include <sys/syscall.h>

struct link {
    struct link *next;
};

static NOINLINE struct link *link_new(size_t size)
{
    struct link *link = calloc(1, size);
    CHECK(link);
    return link;
}

static NOINLINE void add_leaf(struct link *root)
{
    root->next = link_new(2000);
}

static NOINLINE void tree(void)
{
    add_leaf(link_new(16));
} // NOLINT(clang-analyzer-unix.Malloc)

static NOINLINE void close_loop(struct link *first)
{
    first->next = link_new(48);
    first->next->next = first;
}

static NOINLINE void ring(void)
{
    close_loop(link_new(48));
}

static NOINLINE void twice(void)
{
    void *volatile block = malloc(8);
    free(block);
    free(block); // NOLINT(clang-analyzer-unix.Malloc)
}

static NOINLINE void stream(void)
{
    CHECK(fopen("/dev/null", "r"));
}

static NOINLINE void forked(void)
{
    pid_t child = fork();
    if (child == 0) {
        lose(64);
        scrub();
        exit(0);
    }
    expect_exit(child, 0);
}

static NOINLINE void pid(void)
{
    printf("%d\n", getpid());
}

static NOINLINE void bail(void)
{
    scrub();
    exit(1);
}

/* These would have freed the block, had the call returned. */
static NOINLINE void give_up(void)
{
    USE(link_new(70));
    bail();
}

static NOINLINE void give_up_at_once(void)
{
    USE(link_new(70));
    scrub();
    _exit(1);
}

static NOINLINE void doubt(void)
{
    CHECK(syscall(SYS_io_setup, 4, &(aio_context_t){ 0 }) == 0);
}

static NOINLINE void *work(void *unused)
{
    for (int i = 0; i < 200; i++)
        parcel_free(parcel_new(i));
    tree();
    ring();
    scrub();
    return unused;
}

static NOINLINE void *hold(void *unused)
{
    void *held = parcel_new(1);
    while (parcel_ok(held, 1))
        parcel_free(parcel_new(2));
    return unused;
}

/* Some threads leak and end. Others are still allocating at exit. */
static NOINLINE void threads(void)
{
    pthread_t workers[4];
    for (int i = 0; i < 4; i++)
        workers[i] = start(work);
    start(hold);
    start(hold);
    for (int i = 0; i < 4; i++)
        join(workers[i]);
}

#define STEP(name)                                                                                 \
    if (strcmp(argv[i], #name) == 0)                                                               \
    name()

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        STEP(tree);
        STEP(ring);
        STEP(twice);
        STEP(stream);
        STEP(forked);
        STEP(pid);
        STEP(bail);
        STEP(give_up);
        STEP(give_up_at_once);
        STEP(doubt);
        STEP(threads);
    }
    return done();
}
