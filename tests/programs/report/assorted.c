/* assorted MODE: many findings, a secret, a possible leak, or a double free. */
#include "case.h"

#define LOSE_FOUR(size)                                                                            \
    USE(malloc(size));                                                                             \
    USE(malloc((size) + 1));                                                                       \
    USE(malloc((size) + 2));                                                                       \
    USE(malloc((size) + 3))

static char *volatile past_the_end;

static NOINLINE void many(void)
{
    LOSE_FOUR(10);
    LOSE_FOUR(20);
    LOSE_FOUR(30);
    LOSE_FOUR(40);
    LOSE_FOUR(50);
    LOSE_FOUR(60);
    LOSE_FOUR(70);
    LOSE_FOUR(80);
    LOSE_FOUR(90);
    LOSE_FOUR(100);
    LOSE_FOUR(110);
    LOSE_FOUR(120);
}

static NOINLINE void secret(void)
{
    char *text = strdup("drowssap");
    text[0] = 'D';
    USE(text);
}

static NOINLINE void possible(void)
{
    past_the_end = (char *)malloc(40) + 40;
}

static NOINLINE void free_twice(void)
{
    void *volatile block = malloc(24);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
    USE(0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "many") == 0)
        many();
    if (strcmp(argv[1], "secret") == 0)
        secret();
    if (strcmp(argv[1], "possible") == 0)
        possible();
    if (strcmp(argv[1], "twice") == 0)
        free_twice();
    return done();
}
