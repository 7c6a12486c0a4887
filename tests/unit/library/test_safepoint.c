/* The safepoint's promise: from the return of world_stop until world_resume no thread makes
 * progress, and one that is parked in a blocking call is not disturbed. */
#include "world/stop_signal.h"
#include "world/world.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { RUNNERS = 3, STOPS = 300 };

static _Atomic uint64_t progress;
static _Atomic bool done;
static _Atomic int started;
static struct arena arena;

static void start(void)
{
    threads_start();
    cr_assert(safepoint_start());
    thread_self();
}

static long wait_briefly(long nanoseconds, long b, long c, long d, long e, long f)
{
    (void)b, (void)c, (void)d, (void)e, (void)f;
    return nanoseconds ? nanosleep(&(struct timespec){ .tv_nsec = nanoseconds }, NULL) : 0;
}

/* Runs, parks and leaves at random, so that stops meet every step of the protocol. */
static void *run(void *interruptions)
{
    thread_self();
    unsigned seed = (unsigned)started++;
    while (!done) {
        long pause = rand_r(&seed) % 64 ? 0 : rand_r(&seed) % 50000;
        if (safepoint_call_parked(true, wait_briefly, pause, 0, 0, 0, 0, 0) != 0)
            ++*(_Atomic int *)interruptions;
        for (int steps = rand_r(&seed) % 20; steps >= 0; steps--)
            progress++;
    }
    return NULL;
}

struct stop {
    size_t threads;
    void (*meanwhile)(void);
    bool held;
};

static long stop_and_watch(void *argument)
{
    static struct os_task worker;
    struct stop *stop = argument;
    struct world world;
    if (world_stop(&world, &arena, &worker))
        return 0;
    uint64_t before = progress;
    if (stop->meanwhile)
        stop->meanwhile();
    os_sleep(200000);
    stop->held = progress == before && world.threads.count >= stop->threads;
    world_resume(&world);
    arena_release(&arena);
    return 0;
}

static bool world_stays_stopped(size_t threads, void (*meanwhile)(void))
{
    struct stop stop = { threads, meanwhile, false };
    safepoint_run_parked(NULL, stop_and_watch, &stop);
    return stop.held;
}

Test(safepoint, no_thread_runs_during_a_stop_and_no_parked_call_is_interrupted, .init = start)
{
    pthread_t threads[RUNNERS];
    _Atomic int interruptions = 0;
    for (int i = 0; i < RUNNERS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, run, &interruptions), 0);
    while (started < RUNNERS)
        sched_yield();
    for (int stop = 0; stop < STOPS; stop++) {
        cr_assert(world_stays_stopped(RUNNERS + 1, NULL), "stop %d", stop);
        for (uint64_t before = progress; progress == before;)
            os_sleep(10000);
    }
    done = true;
    for (int i = 0; i < RUNNERS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(interruptions, 0);
}

static int pipe_ends[2];
static struct thread *_Atomic reader;

static long read_pipe(void *unused)
{
    char byte;
    (void)unused;
    reader = current_thread;
    return read(pipe_ends[0], &byte, 1);
}

static void *read_then_progress(void *unused)
{
    thread_self();
    progress += safepoint_run_parked(NULL, read_pipe, unused) == 1;
    return NULL;
}

/* Returns when the reader has come to wait for the end of the stop, or has got away. */
static void end_the_read(void)
{
    uint32_t arrivals = safepoint.arrivals;
    if (write(pipe_ends[1], "", 1) == 1)
        while (safepoint.arrivals == arrivals && progress == 0)
            os_sleep(10000);
}

Test(safepoint, a_call_that_returns_during_a_stop_waits_for_its_end, .init = start)
{
    pthread_t thread;
    cr_assert_eq(pipe(pipe_ends), 0);
    cr_assert_eq(pthread_create(&thread, NULL, read_then_progress, NULL), 0);
    while (!reader)
        sched_yield();
    cr_assert(world_stays_stopped(2, end_the_read));
    pthread_join(thread, NULL);
    cr_assert_eq(progress, 1);
}
