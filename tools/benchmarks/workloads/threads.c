/* Threads allocate small blocks in batches. Each frees its own, or swaps them for another's.
 *
 *   threads own|swap THREADS BLOCKS_PER_THREAD */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 1000, MAX_THREADS = 1024 };

struct block {
    struct block *next;
};

static struct block *_Atomic left_for_another;
static bool swap;
static long blocks_per_thread;

static struct block *make_batch(void)
{
    struct block *batch = NULL;
    for (size_t i = 0; i < BATCH; i++) {
        struct block *block = malloc(16 + i * 40 % 240);
        block->next = batch;
        batch = block;
    }
    return batch;
}

static void free_batch(struct block *batch)
{
    while (batch) {
        struct block *next = batch->next;
        free(batch);
        batch = next;
    }
}

static void *work(void *unused)
{
    for (long made = 0; made < blocks_per_thread; made += BATCH) {
        struct block *batch = make_batch();
        free_batch(swap ? atomic_exchange(&left_for_another, batch) : batch);
    }
    return unused;
}

int main(int argc, char **argv)
{
    long count = argc == 4 ? atol(argv[2]) : 0;
    if (count < 1 || count > MAX_THREADS) {
        fputs("usage: threads own|swap THREADS BLOCKS_PER_THREAD\n", stderr);
        return 2;
    }
    swap = strcmp(argv[1], "swap") == 0;
    blocks_per_thread = atol(argv[3]);

    pthread_t threads[MAX_THREADS];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, NULL) != 0)
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free_batch(left_for_another);
    return 0;
}
