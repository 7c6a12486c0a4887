/* Loses one block in the way that its argument names. The site must be the function of that name.
 */
#include "case.h"

#ifndef CONSTRUCTOR
#define CONSTRUCTOR NOINLINE
#endif

struct text {
    size_t length;
    char bytes[];
};

struct node {
    int value;
};

static CONSTRUCTOR struct text *text_alloc(size_t length)
{
    struct text *text = malloc(sizeof *text + length + 1);
    text->length = length;
    return text;
}

static CONSTRUCTOR struct text *text_new(const char *bytes)
{
    struct text *text = text_alloc(strlen(bytes));
    memcpy(text->bytes, bytes, text->length + 1);
    return text;
}

static NOINLINE void greet(void)
{
    struct text *text = text_new("hello");
    USE(text);
    free(text);
    USE(0);
}

static NOINLINE void sign(void)
{
    USE(text_new("yours"));
}

/* It returns a pointer and has two callers, one of which loses nothing. But the copy is its own. */
static NOINLINE struct node *parse(const char *input)
{
    char *copy = strdup(input);
    USE(copy);
    if (*copy == '!')
        return NULL; // NOLINT(clang-analyzer-unix.Malloc)
    free(copy);
    struct node *node = calloc(1, sizeof *node);
    USE(node);
    return node;
}

static NOINLINE void read_good(void)
{
    free(parse("good"));
    USE(0);
}

static NOINLINE void read_bad(void)
{
    free(parse("!bad"));
    USE(0);
}

static NOINLINE void boxed(void);

int main(UNUSED int argc, char **argv)
{
    greet();
    read_good();
    if (strcmp(argv[1], "sign") == 0)
        sign();
    if (strcmp(argv[1], "parse") == 0)
        read_bad();
    if (strcmp(argv[1], "boxed") == 0)
        boxed();
    return done();
}

static NOINLINE void box_new(void **box);

static NOINLINE void boxed(void)
{
    void *box;
    box_new(&box);
    box = NULL;
    USE(&box);
}

/* As a standard library's code is, when it is compiled into the program. */
#line 1 "/rustc/0123abc/library/alloc/src/boxed.rs"
static NOINLINE void box_new(void **box)
{
    *box = malloc(40);
}
