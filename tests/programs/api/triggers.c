/* What starts a collection in a program that asks for none, under `collect`. */
#include "scenario.h"

#include <sched.h>
#include <sys/resource.h>

enum { MEGABYTE = 1 << 20, SLACK = 32 * MEGABYTE };

static void *volatile list;

static size_t resident_bytes(void)
{

    char text[128] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    return strtoul(strchr(text, ' '), NULL, 10) * 4096;
}

static NOINLINE void build_list(size_t total, size_t size)
{
    for (size_t built = 0; built < total; built += size) {
        void **link = memset(malloc(size), 1, size);
        *link = list;
        list = link;
    }
}

/* As the calls that built it would, but deep enough that no later frame covers them. */
static NOINLINE void leave_stale_copies(void)
{
    void *volatile deep[8192];
    deep[0] = deep[1] = list;
}

/* The guard lets go only of what a site loses that has been seen to keep losing. Leaves the last
 * list in place. */
static NOINLINE void build_list_after_losses(size_t total, size_t size)
{
    for (volatile int last = 0; !last;) {
        last = statistics().reclaimed.bytes > 0;
        list = NULL;
        scrub();
        build_list(last ? total : MEGABYTE, last ? size : 4000);
    }
}

static NOINLINE void idle_until_small(void)
{
    leave_stale_copies();
    list = NULL;
    scrub();
    while (resident_bytes() > SLACK)
        nap(100);
}

SCENARIO(a_gigabyte_is_lost_at_once)
{
    build_list_after_losses((size_t)1024 * MEGABYTE, 4000);
    idle_until_small();
}

SCENARIO(one_great_block_is_lost)
{
    build_list_after_losses(1, 100 * MEGABYTE);
    idle_until_small();
}

SCENARIO(it_is_lost_after_an_idle_collection)
{
    build_list_after_losses(100 * MEGABYTE, 4000);
    while (statistics().collections.idleness == 0)
        nap(100);
    idle_until_small();
}

SCENARIO(freed_pages_go_back)
{
    build_list(100 * MEGABYTE, 4000);
    for (void **link; (link = list); free(link))
        list = *link;
    idle_until_small();
}

SCENARIO(a_hidden_table_outlasts_idleness)
{
    static volatile uintptr_t hidden;
    hidden = HIDE(block(40 * MEGABYTE, 1));
    build_list(40 * MEGABYTE, 4000);
    scrub();
    while (statistics().collections.idleness == 0)
        nap(100);
    nap(500);
    CHECK(intact(REVEAL(hidden), 40 * MEGABYTE, 1));
}

/* With a --threshold that it never reaches. */
SCENARIO(lose_steadily)
{
    uint64_t most = 0;
    for (int i = 0; i < 400; i++) {
        build_list(MEGABYTE, 4000);
        list = NULL;
        uint64_t used = statistics().used_bytes;
        most = used > most ? used : most;
        if (i == 40)
            nap(100);
    }
    printf("%d ", (int)(most / MEGABYTE));
}

SCENARIO(keep_more_than_the_limit)
{
    build_list(100 * MEGABYTE, 4000);
    CHECK(statistics().collections.pressure > 0 && statistics().collections.pressure < 20);
}

SCENARIO(lose_until_allocation_fails)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){ 300 * MEGABYTE, 300 * MEGABYTE }) == 0);
    bilge_collect();
    for (int i = 0; i < 200; i++) {
        CHECK((list = malloc(10 * MEGABYTE)));
    }
}

static void *volatile swapped;
static volatile int half_swapped, may_finish;

static void *stall_in_mid_swap(void *unused)
{
    CHECK(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) == 0);
    swapped = block(100, 1);
    scrub();
    __atomic_xor_fetch((volatile char *)&swapped + 5, 1, __ATOMIC_RELAXED);
    half_swapped = 1;
    while (!may_finish)
        continue;
    __atomic_xor_fetch((volatile char *)&swapped + 5, 1, __ATOMIC_RELAXED);
    return unused;
}

/* Two collections prove nothing if a thread has not run between them. */
SCENARIO(a_thread_stalls_in_mid_swap)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t swapper = start(stall_in_mid_swap);
    while (!half_swapped)
        nap(1);
    may_finish = 1;
    bilge_collect();
    join(swapper);
    CHECK(bilge_generation(swapped) >= 0 && intact(swapped, 100, 1));
}
