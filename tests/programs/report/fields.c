/* Self-loops whose types are known in different ways, or not at all. Each has a size of its own. */
#include "case.h"

#ifdef __clang__
#undef NOINLINE
#define NOINLINE __attribute__((noinline))
#endif

struct plain {
    long value;
    struct plain *next;
};

typedef struct {
    long value;
    struct {
        void *slots[2];
    } inner;
} Nested;

struct made {
    long values[3];
    struct made *self;
};

struct holder {
    void *payload;
    struct holder *other;
    long values[3];
};

static NOINLINE void by_variable(void)
{
    struct plain *plain = malloc(sizeof *plain);
    plain->next = plain;
    USE(plain);
}

static NOINLINE void by_typedef(void)
{
    Nested *nested = calloc(1, sizeof *nested);
    nested->inner.slots[1] = nested;
    USE(nested);
}

static NOINLINE struct made *make(void)
{
    return malloc(sizeof(struct made));
}

static NOINLINE void by_return_type(void)
{
    void **words = (void **)make();
    words[3] = (void *)words;
    USE(words);
}

/* The payload has the size of the structure that this returns, but is not one. */
static NOINLINE struct holder *untyped(struct holder *holder)
{
    holder->payload = malloc(sizeof *holder);
    ((void **)holder->payload)[1] = holder->payload;
    return holder;
}

int main(void)
{
    static struct holder holder;
    by_variable();
    by_typedef();
    by_return_type();
    USE(untyped(&holder));
    holder.payload = NULL;
    return done();
}
