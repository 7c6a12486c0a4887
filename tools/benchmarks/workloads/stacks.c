/* stacks BLOCKS: loses that many blocks, evenly from 10,000 stacks with different callers. */
#include <stdlib.h>

enum { STACKS = 10000 };

static void *volatile last;

static void lose(long count)
{
    while (count-- > 0)
        last = malloc(32);
    last = NULL;
}

/* A level is ten functions, of which one digit of the number picks one. */
#define CALLER(name, next)                                                                         \
    static __attribute__((noipa)) void name(long number, long count)                               \
    {                                                                                              \
        next(number / 10, count);                                                                  \
        last = NULL; /* not a tail call */                                                         \
    }
/* clang-format off */
#define LEVEL(name, next)                                                                          \
    CALLER(name##0, next) CALLER(name##1, next) CALLER(name##2, next) CALLER(name##3, next)        \
    CALLER(name##4, next) CALLER(name##5, next) CALLER(name##6, next) CALLER(name##7, next)        \
    CALLER(name##8, next) CALLER(name##9, next)                                                    \
    static void name(long number, long count)                                                      \
    {                                                                                              \
        static void (*const callers[])(long, long) = {                                             \
            name##0, name##1, name##2, name##3, name##4, name##5, name##6, name##7, name##8, name##9\
        };                                                                                         \
        callers[number % 10](number, count);                                                       \
    }
/* clang-format on */

#define LOSE(number, count) lose(count)
LEVEL(fourth, LOSE)
LEVEL(third, fourth)
LEVEL(second, third)
LEVEL(first, second)

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    for (long number = 0; number < STACKS; number++)
        first(number, strtol(argv[1], NULL, 10) / STACKS);
    return 0;
}
