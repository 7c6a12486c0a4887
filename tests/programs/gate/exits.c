/* Ends by exit with a failure, after the step that its argument names. */
#include "case.h"

static NOINLINE __attribute__((noreturn)) void die(void)
{
    scrub();
    exit(128);
}

/* The optimiser inlines these, and drops the pointer on the path that does not return. */
static inline void work(int is_fatal)
{
    void *buffer = block(70, 0);
    if (is_fatal)
        die();
    free(buffer);
}

static inline int parse(void)
{
    USE(block(50, 0));
    return 2;
}

static NOINLINE void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    else
        die();
    USE(0);
}

static NOINLINE void work_deep(void)
{
    USE(block(30, 0));
    scrub();
    descend(5);
}

static void *work_in_thread(void *unused)
{
    USE(block(20, 0));
    scrub();
    die();
    return unused;
}

int main(UNUSED int argc, char **argv)
{
    work(strcmp(argv[1], "work") == 0);
    if (strcmp(argv[1], "deep") == 0)
        work_deep();
    if (strcmp(argv[1], "thread") == 0)
        join(start(work_in_thread));
    int status = parse();
    work(strcmp(argv[1], "both") == 0);
    scrub();
    exit(status);
}
