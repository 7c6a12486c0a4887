/* `lifetimes JOB` prints how many nanoseconds the job took for each of its items. With USE_BDWGC it
 * has the two jobs that Boehm's collector can do as well. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef USE_BDWGC
#include <gc.h>
#else
#include <bilge.h>
#endif

enum { MANY = 1000000, FEW = 20, SIZE = 32, LIVE_BLOCKS = 100000 };

#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static double started;
static volatile long finalized;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void count(void *block, void *data)
{
    (void)block, (void)data;
    finalized++;
}

#ifdef USE_BDWGC
typedef void *weak_reference;

#define make_block() GC_MALLOC(SIZE)
#define make_holder() GC_MALLOC_UNCOLLECTABLE(MANY * sizeof(void *))
#define add_finalizer(block) GC_REGISTER_FINALIZER_NO_ORDER(block, count, NULL, NULL, NULL)
#define collect() (GC_gcollect(), GC_invoke_finalizers())

static void make_weak(weak_reference *weak, void *block)
{
    *weak = (void *)GC_HIDE_POINTER(block);
    GC_general_register_disappearing_link(weak, block);
}

static void *reveal(void *weak)
{
    return *(void **)weak ? GC_REVEAL_POINTER(*(void **)weak) : NULL;
}

/* Its manual requires the lock. */
#define read_weak(weak) GC_call_with_alloc_lock(reveal, weak)
#else
typedef bilge_weak *weak_reference;

#define make_block() malloc(SIZE)
#define make_holder() calloc(MANY, sizeof(void *))
#define add_finalizer(block) bilge_set_finalizer(block, count, NULL)
#define collect() (bilge_collect(), bilge_wait_for_finalizers())
#define make_weak(weak, block) (*(weak) = bilge_weak_new(block))
#define read_weak(weak) bilge_weak_get(*(weak))
#endif

/* If set, keeps every block until all have been made. */
static void **holder;

static void *next_block(long index)
{
    void *block = make_block();
    if (holder)
        holder[index] = block;
    return block;
}

static void lose_all(void)
{
    if (holder)
        USE(memset(holder, 0, MANY * sizeof(void *)));
    collect();
}

/* Conservative collectors may keep a few. */
static long if_nearly_all(long done)
{
    return done > MANY - 100 ? MANY : 0;
}

/* Made, lost, and run. */
static long finalizers(void)
{
    for (long i = 0; i < MANY; i++)
        add_finalizer(next_block(i));
    lose_all();
    return if_nearly_all(finalized);
}

/* Made, read, lost, and read again. */
static long weak_references(void)
{
    weak_reference *weaks = calloc(MANY, sizeof(weak_reference));
    long cleared = 0;
    for (long i = 0; i < MANY; i++) {
        void *block = next_block(i);
        make_weak(&weaks[i], block);
        if (read_weak(&weaks[i]) != block)
            exit(1);
    }
    lose_all();
    for (long i = 0; i < MANY; i++)
        cleared += !read_weak(&weaks[i]);
    return if_nearly_all(cleared);
}

#ifndef USE_BDWGC
static void **volatile live;

static void build_list(long blocks, size_t size)
{
    for (long i = 0; i < blocks; i++) {
        void **link = memset(malloc(size), 1, size);
        *link = live;
        live = link;
    }
}

static long resident_megabytes(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(text, sizeof text, file) || fclose(file) != 0)
        exit(1);
    return strtol(strchr(text, ' '), NULL, 10) >> 8;
}

/* From the loss of a gigabyte until the whole process fits in 32 MB. */
static long idle(size_t size)
{
    /* In sixteen parts, since the guard never reclaims a one-off loss. */
    for (volatile int part = 0; part < 16; part++) {
        build_list((64 << 20) / (long)size, size);
        live = NULL;
    }
    started = now();
    while (resident_megabytes() >= 32 && now() < started + 60e9)
        usleep(50000);
    return resident_megabytes() < 32;
}

#define CALL(name, times, ...)                                                                     \
    if (strcmp(job, #name) == 0) {                                                                 \
        started = now();                                                                           \
        for (long i = 0; i < (times); i++)                                                         \
            USE((__VA_ARGS__));                                                                    \
        return times;                                                                              \
    }

static long call(const char *job)
{
    struct bilge_statistics stats;
    struct bilge_link link;
    build_list(LIVE_BLOCKS, SIZE);
    void *block = live;
    bilge_weak *weak = bilge_weak_new(block);
    CALL(active, MANY, bilge_active())
    CALL(collect, FEW, bilge_collect())
    CALL(check, FEW, bilge_check())
    CALL(stats, 1000, bilge_stats(&stats))
    CALL(generation, MANY, bilge_generation(block))
    CALL(set_finalizer, MANY, bilge_set_finalizer(block, count, NULL))
    CALL(suppress_finalizer, MANY, bilge_suppress_finalizer(block))
    CALL(wait_for_finalizers, MANY, bilge_wait_for_finalizers())
    CALL(dispose, MANY, bilge_dispose(block))
    CALL(is_disposed, MANY, bilge_is_disposed(block))
    CALL(weak_new_and_free, MANY, bilge_weak_free(bilge_weak_new(block)), 0)
    CALL(weak_get, MANY, bilge_weak_get(weak))
    CALL(count_references, FEW, bilge_count_references(block))
    CALL(count_cycles, FEW, bilge_count_cycles(block))
    CALL(find_cycle, FEW, bilge_find_cycle(block, 0, &link, 1))
    CALL(ignore, MANY, bilge_ignore(block))
    CALL(add_and_remove_roots, MANY, bilge_add_roots(block, SIZE), bilge_remove_roots(block, SIZE))
    CALL(pause_and_resume, MANY, bilge_pause(), bilge_resume())
    return 0;
}
#endif

static long run(const char *job)
{
    if (strstr(job, "-at-once"))
        holder = make_holder();
    if (strstr(job, "finalizers-") == job)
        return finalizers();
    if (strstr(job, "weak-references-") == job)
        return weak_references();
#ifdef USE_BDWGC
    return 0;
#else
    return strncmp(job, "idle-", 5) == 0 ? idle(strtoul(job + 5, NULL, 10)) : call(job);
#endif
}

int main(int argc, char **argv)
{
#ifdef USE_BDWGC
    GC_INIT();
#endif
    started = now();
    long items = argc == 2 ? run(argv[1]) : 0;
    return items == 0 || printf("%f\n", (now() - started) / (double)items) < 0;
}
