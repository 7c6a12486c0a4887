/* `hiding WAY [NUMBER]` loses a block of 777 bytes, or of the size that the way says, in a way that
 * could hide it. */
#include "case.h"

#include <malloc.h>

static void *volatile kept[4];
static volatile uint64_t tagged;
static long number;
static char **words;

static NOINLINE void dangle(size_t size)
{
    free(kept[0] = malloc(size));
}

static void dangling(void)
{
    dangle(number);
    lose(number);
}

static void dangling_past_other_sizes(void)
{
    dangle(DECOY);
    for (int i = 0; i < 20000; i++)
        free(block(2000 + i % 50 * 500, 0));
    lose(DECOY);
}

static void *churn_every_size(void *unused)
{
    for (size_t size = 16; size < 4 << 20; size += size / 4)
        for (size_t total = 0; total < 1 << 20; total += size)
            free(kept[1] = memset(malloc(size), 1, size));
    return unused;
}

static void churning_threads(void)
{
    pthread_t threads[32];
    for (int i = 0; i < 32; i++)
        CHECK(pthread_create(&threads[i], NULL, churn_every_size, NULL) == 0);
    for (int i = 0; i < 32; i++)
        join(threads[i]);
}

enum { LARGE = 32 << 20 };

/* Among a megabyte of doubles, one happens to be an address in the middle of the block. */
static NOINLINE char *make_numbers_and_block(void)
{
    double *numbers = kept[0] = malloc(1 << 20);
    for (size_t i = 0; i < (1 << 20) / sizeof *numbers; i++)
        numbers[i] = drand48();
    char *large = calloc(1, LARGE);
    memcpy(&numbers[50000], &(uint64_t){ (uintptr_t)large + number | 0x3fe0ULL << 48 }, 8);
    return large;
}

static void numbers(void)
{
    make_numbers_and_block();
}

static void numbers_and_tagged_pointer(void)
{
    tagged = (uintptr_t)make_numbers_and_block() + LARGE / 2 + 8 | 0x1234ULL << 48;
}

static void cut_off(void)
{
    char *table = calloc(1, number + 64);
    for (int i = 0; i < 8; i++)
        ((void **)(table + number))[i] = i ? ((void **)(table + number))[0] : block(DECOY, 0);
    kept[0] = realloc(table, number);
}

static void slack(void)
{
    char *lost = block(DECOY, 0);
    if (number)
        CHECK(malloc_usable_size(lost) > DECOY + 20);
    kept[0] = lost + DECOY + 20;
}

static void exec_after_loss(void)
{
    lose(DECOY);
    scrub();
    execv(words[0], words);
}

static NOINLINE void exec_while_in_use(void)
{
    USE(block(DECOY, 0));
    scrub();
    execv(words[0], words);
    _exit(1);
}

static void exec_in_child(void)
{
    lose(100);
    pid_t child = fork();
    if (child == 0) {
        exec_after_loss();
        _exit(1);
    }
    expect_exit(child, 0);
}

static void *rest_forever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static NOINLINE void make_latest(void)
{
    USE(strdup(memset(calloc(1, DECOY), 'x', DECOY - 1)));
}

static void exit_in_handler(int unused)
{
    exit(0);
}

static void signal_self(void)
{
    if (number & 8)
        signal(SIGTERM, exit_in_handler);
    if (number & 1)
        start(rest_forever);
    pid_t self = getpid();
    pthread_t thread = pthread_self();
    make_latest();
    switch (number / 2 % 4) {
    case 0:
        raise(SIGTERM);
        break;
    case 1:
        kill(self, SIGTERM);
        break;
    case 2:
        pthread_kill(thread, SIGTERM);
        break;
    default:
        sigqueue(self, SIGTERM, (union sigval){ 0 });
    }
    CHECK(!"it ran on");
}

static void *end_in_jump(void *text)
{
    return strdup(text);
}

static void *end_in_jump_too(void *text)
{
    return strndup(text, 100);
}

static NOINLINE void run_thread(void *(*routine)(void *))
{
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, routine, "result") == 0);
        join(thread);
    }
}

static void threads(void)
{
    run_thread(end_in_jump);
    run_thread(end_in_jump_too);
    run_thread((void *(*)(void *))strdup);
}

static void overflowed(void)
{
    char *text = block(24, 0);
    USE(text);
    text[number]++;
    USE(text);
}

static void other_namespace(void)
{
    void *library = dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW);
    CHECK(library && (!number || dlclose(library) == 0));
}

int main(int argc, char **argv)
{
#define WAY(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*take)(void);
    } ways[] = { WAY(dangling),
                 WAY(dangling_past_other_sizes),
                 WAY(churning_threads),
                 WAY(numbers),
                 WAY(numbers_and_tagged_pointer),
                 WAY(cut_off),
                 WAY(slack),
                 WAY(exec_after_loss),
                 WAY(exec_while_in_use),
                 WAY(exec_in_child),
                 WAY(signal_self),
                 WAY(threads),
                 WAY(overflowed),
                 WAY(other_namespace) };
    number = argc > 2 ? atol(argv[2]) : 0;
    words = argv + 2;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].take();
    return done();
}
