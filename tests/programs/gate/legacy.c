/* Old leaks in the shapes that an optimiser changes. Each argument adds a step by name. */
#include "case.h"

#define APART __attribute__((noinline))

struct node {
    struct node *next;
    char *name;
};

static void *volatile sink;

static void drop(void *block)
{
    sink = block;
    sink = NULL;
}

static void *xmalloc(size_t size)
{
    void *block = malloc(size);
    CHECK(block);
    return block;
}

/* Inlined, and turned into calloc. */
static struct node *node_new(void)
{
    struct node *node = malloc(sizeof *node);
    memset(node, 0, sizeof *node);
    return node;
}

/* Tail calls. */
static APART char *buffer_new(void)
{
    return malloc(100);
}

static APART char *line_new(void)
{
    return buffer_new();
}

static APART void read_line(void)
{
    drop(line_new());
}

/* Cloned for its constant argument. */
static APART int parse(int count, const char *name)
{
    for (int i = 0; i < count; i++) {
        struct node *node = node_new();
        node->name = strdup(name);
        drop(node);
    }
    return count;
}

static APART struct node *child_new(struct node *parent)
{
    struct node *child = xmalloc(40);
    child->next = parent;
    return child;
}

static void make_pair(void)
{
    struct node *parent = xmalloc(24);
    parent->next = child_new(parent);
    drop(parent);
}

static APART void greet(void)
{
    char *text;
    CHECK(asprintf(&text, "hello, %d", 12345) > 0);
    drop(text);
}

static NOINLINE void new_caller(void)
{
    read_line();
    greet();
    USE(0);
}

static NOINLINE void new_site(void)
{
    drop(xmalloc(24));
}

static NOINLINE void new_node_site(void)
{
    drop(node_new());
}

int main(int argc, char **argv)
{
    read_line();
    parse(3, "name");
    make_pair();
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "new_caller") == 0)
            new_caller();
        if (strcmp(argv[i], "new_site") == 0)
            new_site();
        if (strcmp(argv[i], "new_node_site") == 0)
            new_node_site();
    }
    if (!getenv("FIXED"))
        greet();
    return done();
}
