/* Weak references, under `collect`. */
#include "scenario.h"

#include <stdbool.h>

static void *volatile kept;
static bilge_weak *weak, *inner;

static NOINLINE void keep_weakly_held_parcel(void)
{
    struct parcel *parcel = kept = parcel_new(1);
    CHECK((weak = bilge_weak_new(parcel)) && (inner = bilge_weak_new(parcel->next->data)));
}

static NOINLINE bool both_hold(void)
{
    const struct parcel *parcel = bilge_weak_get(weak);
    return parcel && parcel_ok(parcel, 1) && bilge_weak_get(inner) == parcel->next->data;
}

SCENARIO(it_reads_null_once_lost)
{
    keep_weakly_held_parcel();
    scrub();
    CHECK(bilge_collect() == 0 && both_hold());
    kept = NULL;
    scrub();
    CHECK(bilge_collect() == PARCEL_LINKS * sizeof(struct parcel));
    CHECK(!bilge_weak_get(weak) && !bilge_weak_get(inner));
    bilge_weak_free(weak);
    bilge_weak_free(inner);
}

SCENARIO(it_reads_null_once_freed)
{
    for (size_t size = 1; size < 1 << 20; size *= 7) {
        void *first = malloc(size);
        bilge_weak *one = bilge_weak_new(first), *other = bilge_weak_new(first);
        bilge_weak_free(other);
        CHECK(bilge_weak_get(one) == first);
        free(first);
        void *second = malloc(size);
        other = bilge_weak_new(second);
        CHECK(!bilge_weak_get(one) && bilge_weak_get(other) == second);
        bilge_weak_free(one);
        bilge_weak_free(other);
        free(second);
    }
    CHECK(!bilge_weak_new(&weak) && errno == BILGE_NOT_FOUND && !bilge_weak_get(NULL));
    bilge_weak_free(NULL);
}

SCENARIO(it_follows_realloc_while_its_place_remains)
{
    char *text = block(100, 1);
    weak = bilge_weak_new(text + 60);
    CHECK((text = realloc(text, 70000)) && bilge_weak_get(weak) == text + 60);
    CHECK((text = realloc(text, 61)) && bilge_weak_get(weak) == text + 60);
    CHECK((text = realloc(text, 60)) && !bilge_weak_get(weak));
    free(text);
}

static void resurrect(void *block, void *data)
{
    (void)data;
    CHECK(!bilge_weak_get(weak) && !bilge_weak_get(inner) && parcel_ok(block, 1));
    kept = block;
}

static NOINLINE void lose_kept_with_finalizer(void)
{
    CHECK(bilge_set_finalizer(kept, resurrect, NULL) == BILGE_OK);
    kept = NULL;
}

SCENARIO(it_is_cleared_before_any_finalizer)
{
    keep_weakly_held_parcel();
    lose_kept_with_finalizer();
    finalize();
    bilge_weak *renewed = bilge_weak_new(kept);
    CHECK(renewed && bilge_weak_get(renewed) == kept && !bilge_weak_get(weak));
    bilge_weak_free(renewed);
}

SCENARIO(a_lost_reference_is_a_leak)
{
    USE(bilge_weak_new(kept = block(10, 1)));
    scrub();
    CHECK(bilge_check() == 1 && bilge_collect() > 0 && intact(kept, 10, 1));
}

/* Each head is held only weakly. Its tail hangs on a tagged pointer in every other one. */
struct head {
    uintptr_t tail;
    atomic_int finalized;
};

struct tail {
    struct parcel *parcel;
    bilge_weak *self;
    atomic_int finalized;
};

enum { READERS = 3, SLOTS = 256, TAKEN = 8, COLLECTIONS = 60 };

static atomic_long hits, misses;

static void finalize_head(void *block, void *data)
{
    (void)data;
    ((struct head *)block)->finalized = 1;
}

static void finalize_tail(void *block, void *data)
{
    (void)data;
    ((struct tail *)block)->finalized = 1;
}

static NOINLINE bilge_weak *pair_new(bool tagged)
{
    struct head *head = calloc(1, sizeof *head);
    struct tail *tail = calloc(1, sizeof *tail);
    CHECK(head && tail && (tail->self = bilge_weak_new(tail)));
    tail->parcel = parcel_new(9);
    head->tail = (uintptr_t)tail | (uintptr_t)tagged << 60;
    CHECK(bilge_set_finalizer(head, finalize_head, NULL) == BILGE_OK);
    CHECK(bilge_set_finalizer(tail, finalize_tail, NULL) == BILGE_OK);
    return bilge_weak_new(head);
}

static NOINLINE void check_tail(const struct tail *tail)
{
    CHECK(!tail ||
          (!tail->finalized && parcel_ok(tail->parcel, 9) && bilge_weak_get(tail->self) == tail));
}

/* Cuts the tail off, so that only the heap as it was at the stop shows that the head led to it. */
static NOINLINE void take_tail(bilge_weak **slot, struct tail **taken, bool tagged)
{
    struct head *head = bilge_weak_get(*slot);
    if (head) {
        CHECK(!head->finalized);
        check_tail(*taken);
        *taken = (struct tail *)(head->tail << 4 >> 4);
        head->tail = 0;
    }
    ++*(head ? &hits : &misses);
    bilge_weak_free(*slot);
    *slot = pair_new(tagged);
}

static void *read_weakly(void *seed_word)
{
    bilge_weak *slots[SLOTS] = { 0 };
    struct tail *taken[SLOTS] = { 0 };
    unsigned seed = (unsigned)(uintptr_t)seed_word;
    while (!stop_collecting) {
        for (int i = 0; i < TAKEN; i++)
            take_tail(&slots[rand_r(&seed) % SLOTS], &taken[rand_r(&seed) % SLOTS], i % 2);
        usleep(100);
    }
    return NULL;
}

SCENARIO(a_read_never_dangles_in_a_race)
{
    pthread_t readers[READERS];
    for (uintptr_t i = 0; i < READERS; i++)
        CHECK(pthread_create(&readers[i], NULL, read_weakly, (void *)i) == 0);
    for (int i = 0; i < COLLECTIONS || hits < 1000; i++) {
        if (i == COLLECTIONS / 2)
            grow_heap();
        bilge_collect();
    }
    stop_collecting = 1;
    for (int i = 0; i < READERS; i++)
        join(readers[i]);
    CHECK(misses > READERS * SLOTS && statistics().reclaimed.blocks > 0);
}
