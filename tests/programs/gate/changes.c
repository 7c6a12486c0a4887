/* One known leak, under three constructors. Macros change the code, and each letter of the argument
 * takes a step. */
#include "case.h"

#ifndef MERGE
#define MERGE merge
#endif

static NOINLINE char *text_alloc(size_t length)
{
    char *text = malloc(length + 1);
    USE(text);
    return text;
}

static NOINLINE char *text_from(const char *bytes, size_t length)
{
    char *text = text_alloc(length);
    memcpy(text, bytes, length + 1);
    USE(text);
    return text;
}

static NOINLINE char *text_copy(const char *bytes)
{
    char *text = text_from(bytes, strlen(bytes));
    USE(text);
    return text;
}

static NOINLINE void MERGE(const char *bytes)
{
    if (*bytes == '2')
        USE(text_copy(bytes) + 1);
    else
        USE(text_copy(bytes + 1));
}

static NOINLINE void descend(int depth);

static NOINLINE void turn(int depth)
{
    descend(depth - 1);
    USE(0);
}

static NOINLINE void descend(int depth)
{
    if (depth > 0)
        turn(depth);
    else
        USE(text_copy("deep"));
    USE(0);
}

/* Both end in a jump. */
static NOINLINE void relay(void)
{
    MERGE("old");
}

static NOINLINE void other_relay(void)
{
    MERGE("old");
}

static NOINLINE void echo(void)
{
    USE(text_copy("ld"));
}

static NOINLINE void test_old(const char *bytes)
{
    MERGE(bytes);
    USE(0);
}

static NOINLINE void test_new(void)
{
    MERGE("old");
    USE(0);
}

static NOINLINE void test_forgetful(void)
{
    USE(text_copy("ld"));
}

int main(UNUSED int argc, char **argv)
{
    for (const char *step = argv[1]; *step; step++) {
        if (strchr("ob2", *step))
            test_old(*step == 'o' ? "old" : *step == 'b' ? "far more bytes" : "2d");
        else if (*step == 't')
            test_new();
        else if (*step == 'f')
            test_forgetful();
        else if (*step == 'e')
            echo();
        else if (*step == 'j')
            relay();
        else if (*step == 'k')
            other_relay();
        else if (*step == 'r' || *step == 'R')
            descend(*step == 'r' ? 1 : 5);
    }
    return done();
}
