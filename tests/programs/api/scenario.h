/* A program of named scenarios: `program NAME` runs one, and prints "ok" if it holds. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "case.h"

#include <bilge.h>
#include <stdatomic.h>

struct scenario {
    const char *name;
    void (*run)(void);
};

extern const struct scenario __start_scenarios[], __stop_scenarios[];

#define SCENARIO(name)                                                                             \
    static NOINLINE void name(void);                                                               \
    static const struct scenario entry_##name                                                      \
        __attribute__((used, section("scenarios"))) = { #name, name };                             \
    static NOINLINE void name(void)

/* An address that keeps nothing alive. */
#define HIDE(pointer) (~(uintptr_t)(pointer))
#define REVEAL(word) ((void *)~(word))

#define finalize() (scrub(), bilge_collect(), CHECK(bilge_wait_for_finalizers() == BILGE_OK))

static NOINLINE struct bilge_statistics statistics(void)
{
    struct bilge_statistics now;
    CHECK(bilge_stats(&now) == BILGE_OK);
    return now;
}

static atomic_int stop_collecting UNUSED;

static NOINLINE void *collect_back_to_back(void *unused)
{
    while (!stop_collecting)
        bilge_collect();
    return unused;
}

/* Enough live memory that collections mark in a snapshot, beside the program. */
static NOINLINE void grow_heap(void)
{
    static void *volatile ballast;
    for (int i = 0; i < 30000; i++) {
        void **link = calloc(1, 100);
        CHECK(link);
        *link = ballast;
        ballast = link;
    }
}

int main(int argc, char **argv)
{
    for (const struct scenario *one = __start_scenarios; argc > 1 && one < __stop_scenarios;
         one++) {
        if (strcmp(one->name, argv[1]) == 0) {
            one->run();
            return done();
        }
    }
    return 2;
}

#endif
