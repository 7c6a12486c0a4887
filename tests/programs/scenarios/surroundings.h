/* For scenarios in which the process changes around the same piece of work. */
#ifndef SURROUNDINGS_H
#define SURROUNDINGS_H

#include "scenario.h"

#include <grp.h>
#include <sched.h>

enum { NOBODY = 65534 };

/* With a pointer on the stack and one in a pipe. */
static NOINLINE void work(void)
{
    static int ends[2];
    static void *volatile passing;
    void *volatile memory = keepsake();
    int piped = pipe(ends) == 0;
    passing = keepsake();
    CHECK(!piped || write(ends[1], (void *)&passing, sizeof passing) == sizeof passing);
    passing = piped ? NULL : passing;
    waste();
    CHECK(!piped || read(ends[0], (void *)&passing, sizeof passing) == sizeof passing);
    check_keepsake(passing);
    check_keepsake(memory);
    passing = NULL;
}

static UNUSED void *rest_forever(void *unused)
{
    for (;;)
        rest();
    return unused;
}

static UNUSED void *spin_forever(void *unused)
{
    for (;;)
        sched_yield();
    return unused;
}

static UNUSED void limit(int resource, rlim_t value)
{
    CHECK(setrlimit(resource, &(struct rlimit){ value, value }) == 0);
}

static UNUSED void become_capable(int flags)
{
    NEED(unshare(flags) == 0 || unshare(CLONE_NEWUSER | flags) == 0);
}

static UNUSED void become_nobody(void)
{
    NEED(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

#endif
