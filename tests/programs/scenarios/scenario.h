/* A program of scenarios, one of which is chosen by its first argument. Each must behave the same
 * with and without bilge, and ends by losing the decoy and printing "ok". */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "case.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { CANNOT_RUN_HERE = 77, SITE_DEPTH = 10, KEPT_SIZE = 4000, KEPT_SEED = 5 };

#define NEED(condition) ((condition) ? (void)0 : _exit(CANNOT_RUN_HERE))

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(name)                                                                             \
    static NOINLINE void scenario_##name(void);                                                    \
    static const struct scenario entry_##name                                                      \
        __attribute__((used, section("scenarios"), aligned(16))) = { #name, scenario_##name };     \
    static NOINLINE void scenario_##name(void)

static NOINLINE void *from_one_site(int depth)
{
    void *memory = depth ? from_one_site(depth - 1) : malloc(KEPT_SIZE);
    USE(memory);
    return memory;
}

/* From the site that waste() makes bilge reclaim from, so that the guard does not protect it. */
static NOINLINE void *keepsake(void)
{
    void *memory = from_one_site(SITE_DEPTH);
    fill(memory, KEPT_SIZE, KEPT_SEED);
    return memory;
}

static NOINLINE void check_keepsake(void *memory)
{
    CHECK(intact(memory, KEPT_SIZE, KEPT_SEED));
    free(memory);
}

/* Whether the scenario is to lose memory for a collector, or to end early for a report. */
static int wasting;

static NOINLINE void waste(void)
{
    scrub();
    for (size_t total = 0; wasting && total < 32 << 20; total += KEPT_SIZE)
        memset(from_one_site(SITE_DEPTH), 0xdb, KEPT_SIZE);
}

static NOINLINE void *waste_on_thread(void *unused)
{
    waste();
    churning = 0;
    return unused;
}

static NOINLINE pthread_t waste_in_background(void)
{
    churning = 1;
    return start(waste_on_thread);
}

static NOINLINE void conclude(void)
{
    lose(DECOY);
    done();
}

/* While a pointer is hidden: either collections run, or the process ends and is checked. */
static NOINLINE void meanwhile(void)
{
    waste();
    if (!wasting) {
        conclude();
        exit(0);
    }
}

#ifndef NO_MAIN
extern const struct scenario first_scenario[] __asm__("__start_scenarios");
extern const struct scenario end_of_scenarios[] __asm__("__stop_scenarios");

static char **arguments;

int main(int argc, char **argv)
{
    arguments = argv;
    wasting = argc > 2 && strcmp(argv[2], "waste") == 0;
    for (const struct scenario *scenario = first_scenario; scenario < end_of_scenarios;
         scenario++) {
        if (argc > 1 && strcmp(scenario->name, argv[1]) == 0) {
            scenario->run();
            conclude();
            return 0;
        }
    }
    return 2;
}
#endif

#endif
