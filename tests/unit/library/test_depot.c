#include "backtrace/depot.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { STACKS = 20000, THREADS = 4 };

struct sample {
    struct stack_trace trace;
    stack_id id;
};

/* Few distinct frames, as in recursion, so that traces often repeat or share runs. */
static void make_samples(struct sample *samples, unsigned seed)
{
    for (size_t made = 0; made < STACKS; made++) {
        struct stack_trace *trace = &samples[made].trace;
        trace->allocator = rand_r(&seed) % 2 ? RECORD_MALLOC : RECORD_FREE;
        trace->count = 1 + rand_r(&seed) % RECORD_MAX_FRAMES;
        for (size_t i = 0; i < trace->count; i++) {
            uint64_t choice = rand_r(&seed) % 8 ? 0 : rand_r(&seed) % 6;
            trace->frames[i].module = choice % 2 ? RECORD_NONE : 0;
            trace->frames[i].offset = choice / 2 << 31;
        }
    }
}

static stack_id intern(const struct stack_trace *trace)
{
    frame_id frames[RECORD_MAX_FRAMES] = { FRAME_NONE };
    for (size_t i = 0; i < trace->count; i++)
        frames[i] = depot_intern_frame(trace->frames[i]);
    return depot_intern_stack(trace->allocator, frames);
}

static void *intern_samples(void *seed)
{
    struct sample *samples = calloc(STACKS, sizeof *samples);
    make_samples(samples, (unsigned)(uintptr_t)seed);
    for (size_t i = 0; i < STACKS; i++)
        samples[i].id = intern(&samples[i].trace);
    return samples;
}

static int compare_traces(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct stack_trace));
}

Test(depot, gives_back_each_trace_and_numbers_distinct_ones_densely)
{
    struct sample *samples = intern_samples((void *)1);
    qsort(samples, STACKS, sizeof *samples, compare_traces);
    size_t distinct = 0, wrong = 0;
    for (size_t i = 0; i < STACKS; i++) {
        struct stack_trace stored = { 0 };
        depot_get(samples[i].id, &stored);
        bool repeats = i > 0 && compare_traces(&samples[i - 1], &samples[i]) == 0;
        wrong += compare_traces(&stored, &samples[i]) != 0;
        wrong += repeats && samples[i - 1].id != samples[i].id;
        distinct += !repeats;
    }
    cr_assert_eq(wrong, 0);
    cr_assert(distinct > STACKS / 4 && distinct < STACKS);
    cr_assert_eq(depot_id_limit(), distinct + 1);
    free(samples);
}

Test(depot, threads_that_race_agree_on_every_id)
{
    pthread_t threads[THREADS];
    struct sample *seen[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, intern_samples, (void *)2), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], (void **)&seen[i]);
    size_t wrong = 0;
    for (size_t i = 0; i < STACKS; i++)
        for (size_t thread = 0; thread < THREADS; thread++)
            wrong += seen[thread][i].id == STACK_UNKNOWN || seen[thread][i].id != seen[0][i].id;
    cr_assert_eq(wrong, 0);
}

Test(depot, a_new_generation_has_ids_of_its_own)
{
    struct stack_trace trace = { RECORD_CALLOC, 1, { { .offset = 7 } } }, stored = { 0 };
    stack_id before = intern(&trace);
    depot_start_generation();
    stack_id after = intern(&trace);
    cr_assert(before < depot_first_own_id() && after >= depot_first_own_id());
    depot_get(after, &stored);
    cr_assert_eq(compare_traces(&stored, &trace), 0);
}

Test(depot, unknown_ids_have_no_frames)
{
    struct stack_trace trace = { .count = 1 };
    depot_get(STACK_UNKNOWN, &trace);
    cr_assert_eq(trace.count, 0);
    depot_get((1 << STACK_ID_BITS) - 1, &trace);
    cr_assert_eq(trace.count, 0);
}
