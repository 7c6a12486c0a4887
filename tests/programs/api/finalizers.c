/* Finalizers and disposal, under `collect`. */
#include "scenario.h"

struct owner {
    struct owner *owned;
    struct parcel *parcel;
    int name;
};

static atomic_int runs;
static int order[16];
static void *volatile kept;
static volatile uintptr_t hidden;
static pthread_t main_thread;

static void record(void *block, void *data)
{
    const struct owner *owner = block;
    (void)data;
    CHECK(parcel_ok(owner->parcel, owner->name));
    CHECK(!owner->owned || parcel_ok(owner->owned->parcel, owner->owned->name));
    order[runs++ % 16] = owner->name;
}

static NOINLINE struct owner *owner_new(int name, struct owner *owned, bilge_finalizer *finalizer)
{
    struct owner *owner = malloc(sizeof *owner);
    CHECK(owner);
    *owner = (struct owner){ owned, parcel_new(name), name };
    CHECK(bilge_set_finalizer(owner, finalizer, NULL) == BILGE_OK);
    return owner;
}

static NOINLINE void lose_owner(bilge_finalizer *finalizer)
{
    owner_new(1, NULL, finalizer);
}

enum { OWNER_BYTES = sizeof(struct owner) + PARCEL_LINKS * sizeof(struct parcel) };

static void use_everything(void *block, void *data)
{
    CHECK(!pthread_equal(pthread_self(), main_thread));
    CHECK(bilge_wait_for_finalizers() == BILGE_IN_FINALIZER);
    CHECK(bilge_collect() == 0 && bilge_collect() == 0);
    void *scratch = malloc(100);
    CHECK(bilge_set_finalizer(scratch, record, NULL) == BILGE_OK);
    free(scratch);
    record(block, data);
}

SCENARIO(runs_once_and_the_memory_goes_later)
{
    main_thread = pthread_self();
    kept = owner_new(2, NULL, record);
    lose_owner(use_everything);
    scrub();
    CHECK(bilge_collect() == 0 && bilge_wait_for_finalizers() == BILGE_OK && runs == 1);
    CHECK(bilge_collect() == OWNER_BYTES);
    finalize();
    CHECK(runs == 1 && statistics().blocks.finalized == 1);
}

/* Allocated in another order than they are owned. */
static NOINLINE void lose_chain_into_cycle(void)
{
    struct owner *third = owner_new(3, NULL, record), *first = owner_new(1, NULL, record);
    struct owner *last = owner_new(5, NULL, record), *second = owner_new(2, third, record);
    first->owned = second;
    third->owned = owner_new(3, third, record);
    struct owner **between = malloc(sizeof *between);
    *between = last;
    struct {
        struct owner owner;
        void *more;
    } *wider = realloc(third->owned, sizeof *wider);
    wider->more = between;
    third->owned = &wider->owner;
    USE(first);
}

SCENARIO(owners_go_first_and_cycles_too)
{
    lose_chain_into_cycle();
    finalize();
    CHECK(runs == 5 && memcmp(order, (int[]){ 1, 2, 3, 3, 5 }, 5 * sizeof(int)) == 0);
}

static void resurrect(void *block, void *data)
{
    record(kept = block, data);
}

static NOINLINE void check_and_lose_kept(bilge_finalizer *finalizer)
{
    struct owner *owner = kept;
    CHECK(parcel_ok(owner->parcel, 1) && bilge_set_finalizer(owner, finalizer, NULL) == BILGE_OK);
    kept = NULL;
}

SCENARIO(a_finalizer_may_resurrect)
{
    lose_owner(resurrect);
    finalize();
    CHECK(runs == 1 && bilge_collect() == 0 && bilge_collect() == 0);
    check_and_lose_kept(resurrect);
    finalize();
    check_and_lose_kept(NULL);
    scrub();
    CHECK(bilge_collect() == OWNER_BYTES && runs == 2);
}

static void check_data(void *block, void *data)
{
    (void)block;
    CHECK(parcel_ok(data, 7));
    runs++;
}

static NOINLINE void keep_block_with_data(void)
{
    CHECK(bilge_set_finalizer(kept = malloc(1), check_data, parcel_new(7)) == BILGE_OK);
}

SCENARIO(data_is_a_root_until_it_has_run)
{
    keep_block_with_data();
    scrub();
    CHECK(bilge_check() == 0 && bilge_collect() == 0);
    kept = NULL;
    finalize();
    CHECK(runs == 1 && bilge_collect() == 1 + PARCEL_LINKS * sizeof(struct parcel));
}

static void free_owned(void *block, void *data)
{
    struct owner *owner = block;
    record(block, data);
    free(owner->owned);
    free(owner);
}

static NOINLINE void cancel_in_every_way(void)
{
    free(owner_new(2, NULL, record));
    USE(malloc(sizeof(struct owner)));
    CHECK(bilge_suppress_finalizer(owner_new(3, NULL, record)) == BILGE_OK);
    CHECK(realloc(owner_new(4, NULL, record), 0) == NULL);
    owner_new(1, owner_new(5, NULL, record), free_owned);
}

SCENARIO(free_and_suppress_cancel)
{
    cancel_in_every_way();
    finalize();
    finalize();
    CHECK(runs == 1 && order[0] == 1);
}

static void check_place(void *block, void *data)
{
    CHECK(block == REVEAL(hidden));
    record(block, data);
}

static NOINLINE void lose_after_resizing(void)
{
    static const size_t sizes[] = { 20, 200, 50000, 51000, 900000, 30 };
    void *owner = owner_new(1, NULL, check_place);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        CHECK((owner = realloc(owner, sizes[i])));
    hidden = HIDE(owner);
}

SCENARIO(it_follows_realloc)
{
    lose_after_resizing();
    finalize();
    CHECK(runs == 1);
}

SCENARIO(only_the_start_of_a_block_takes_one)
{
    char *mine = block(100, 1);
    CHECK(bilge_set_finalizer(mine + 1, record, NULL) == BILGE_NOT_FOUND);
    CHECK(bilge_set_finalizer(order, record, NULL) == BILGE_NOT_FOUND);
    CHECK(bilge_dispose(NULL) == BILGE_NOT_FOUND && bilge_wait_for_finalizers() == BILGE_OK);
    free(mine);
}

static NOINLINE void dispose_twice(void)
{
    struct owner *owner = owner_new(1, NULL, record);
    CHECK(!bilge_is_disposed(owner) && bilge_dispose(owner) == BILGE_OK && runs == 1);
    CHECK(bilge_dispose(owner) == BILGE_OK && runs == 1);
    bilge_collect();
    CHECK(bilge_is_disposed(&owner->name) && parcel_ok(owner->parcel, 1));
    hidden = HIDE(owner);
}

SCENARIO(dispose_leaves_a_zombie)
{
    dispose_twice();
    scrub();
    CHECK(bilge_collect() == OWNER_BYTES && runs == 1 && !bilge_is_disposed(REVEAL(hidden)));
    for (int i = 0; i < 1000; i++) {
        void *next = malloc(sizeof(struct owner));
        CHECK(!bilge_is_disposed(next) && bilge_dispose(next) == BILGE_OK);
        if (i % 2)
            free(next);
    }
}

static sem_t released;

static void hang(void *block, void *data)
{
    while (sem_wait(&released) != 0)
        continue;
    record(block, data);
}

static NOINLINE void lose_hanging_owner(void)
{
    owner_new(1, owner_new(2, NULL, record), hang);
}

SCENARIO(a_hung_one_holds_up_only_finalizers)
{
    CHECK(sem_init(&released, 0, 0) == 0);
    lose_hanging_owner();
    scrub();
    bilge_collect();
    CHECK(bilge_wait_for_finalizers() == BILGE_HUNG && runs == 0);
    lose(DECOY);
    scrub();
    CHECK(bilge_collect() == DECOY && statistics().blocks.awaiting_finalization == 2);
}

SCENARIO(the_thread_does_not_outlive_the_program)
{
    lose_owner(record);
    finalize();
    CHECK(runs == 1);
    done();
    pthread_exit(NULL);
}

static void end_thread(void *block, void *data)
{
    record(block, data);
    pthread_exit(NULL);
}

SCENARIO(a_finalizer_may_end_its_thread)
{
    for (int i = 1; i <= 3; i++) {
        lose_owner(end_thread);
        finalize();
        CHECK(runs == i);
    }
}

SCENARIO(they_run_in_a_forked_child)
{
    int status;
    CHECK(sem_init(&released, 0, 0) == 0);
    lose_hanging_owner();
    scrub();
    bilge_collect();
    if (fork() == 0) {
        lose_owner(record);
        finalize();
        _exit(runs != 1);
    }
    CHECK(wait(&status) > 0 && status == 0 && sem_post(&released) == 0);
    while (bilge_wait_for_finalizers() != BILGE_OK)
        continue;
    CHECK(runs == 2);
}

/* Under `run`, in which nothing else would start a collection. */
SCENARIO(growth_runs_them_without_a_request)
{
    lose_owner(record);
    scrub();
    while (runs == 0) {
        churn_megabyte();
        nap(1);
    }
}

enum { RACERS = 3 };

static atomic_long made, cancelled, finalized;

static void count_once(void *block, void *data)
{
    struct owner *owner = block;
    (void)data;
    CHECK(owner->name >= 0 && parcel_ok(owner->parcel, owner->name));
    owner->name = -1;
    finalized++;
}

static void *race(void *seed_word)
{
    struct owner *held[64] = { 0 };
    unsigned seed = (unsigned)(uintptr_t)seed_word;
    for (int i = 0; !stop_collecting; i++) {
        struct owner **slot = &held[rand_r(&seed) % 64], *owner = *slot;
        CHECK(!owner || (owner->name >= 0 && parcel_ok(owner->parcel, owner->name)));
        int choice = owner ? rand_r(&seed) % 5 : 0;
        if (choice == 1) {
            CHECK((*slot = realloc(owner, sizeof *owner + (size_t)rand_r(&seed) % 100)));
            continue;
        }
        if (choice == 2)
            CHECK(bilge_dispose(owner) == BILGE_OK);
        if (choice == 3)
            free(owner);
        cancelled += choice == 3;
        *slot = owner_new(i % 50, NULL, count_once);
        made++;
        if (i % 200 == 0)
            nap(1);
    }
    for (int i = 0; i < 64; i++)
        CHECK(!held[i] || bilge_dispose(held[i]) == BILGE_OK);
    return NULL;
}

SCENARIO(each_runs_once_in_a_race)
{
    pthread_t racers[RACERS];
    grow_heap();
    for (uintptr_t i = 0; i < RACERS; i++)
        CHECK(pthread_create(&racers[i], NULL, race, (void *)i) == 0);
    for (int i = 0; i < 25; i++)
        bilge_collect();
    stop_collecting = 1;
    for (int i = 0; i < RACERS; i++)
        join(racers[i]);
    finalize();
    CHECK(made > 0 && finalized + cancelled == made);
}
