/* Uses after free, under --quarantine. */
#include "scenario.h"

#include <stdbool.h>

struct cache {
    struct parcel *neighbour;
    struct parcel *entry;
};

static struct cache *volatile the_cache;
static volatile uintptr_t hidden;

static NOINLINE void evict(struct parcel *parcel)
{
    for (struct parcel *next; parcel; parcel = next) {
        next = parcel->next;
        free(parcel);
    }
}

static NOINLINE void leave_dangling_entry(void)
{
    the_cache = calloc(1, sizeof *the_cache);
    the_cache->entry = parcel_new(1);
    the_cache->neighbour = parcel_new(1); /* keeps the slab in use */
    hidden = HIDE(the_cache->entry->next);
    evict(the_cache->entry);
}

static NOINLINE bool is_reused(void)
{
    bool reused = false;
    for (int i = 0; i < 20000; i++) {
        void *fresh = block(sizeof(struct parcel), 2);
        reused |= HIDE(fresh) == hidden;
        free(fresh);
    }
    return reused;
}

static NOINLINE void check_entry(void)
{
    CHECK(parcel_ok(the_cache->entry, 1) && bilge_generation(the_cache->entry) == -1);
}

SCENARIO(a_zombie_stays_while_it_is_pointed_to)
{
    leave_dangling_entry();
    for (int i = 0; i < 3; i++) {
        scrub();
        bilge_collect();
        CHECK(!is_reused());
        check_entry();
    }
    the_cache->entry = NULL;
    scrub();
    bilge_collect();
    CHECK(is_reused());
}

SCENARIO(a_zombie_is_left_at_exit)
{
    leave_dangling_entry();
}

SCENARIO(a_zombie_hides_no_leak)
{
    the_cache = calloc(1, sizeof *the_cache);
    the_cache->entry = block(DECOY, 0);
    free(the_cache);
}

SCENARIO(realloc_leaves_a_zombie)
{
    for (size_t size = 100; size < 64 << 20; size *= 24) {
        char *volatile old = block(size, 1);
        void *in_the_way = malloc(size), *moved = realloc(old, 3 * size);
        bilge_collect();
        free(block(size, 2));
        CHECK(in_the_way && intact(old, size, 1));
        free(in_the_way);
        free(moved);
    }
}

SCENARIO(a_second_free_is_still_caught)
{
    leave_dangling_entry();
    bilge_collect();
    free(the_cache->entry);
}

SCENARIO(growth_alone_bounds_the_heap)
{
    for (int i = 0; i < 100000; i++) {
        void *fresh = malloc(10000);
        USE(fresh);
        free(fresh);
    }
    CHECK(statistics().used_bytes < 256 << 20);
}

static void *use_after_free(void *seed_word)
{
    struct parcel *freed[32] = { 0 };
    int name = (int)(uintptr_t)seed_word;
    for (int i = 0; !stop_collecting; i = (i + 1) % 32) {
        CHECK(!freed[i] || parcel_ok(freed[i], name + i));
        evict(freed[i] = parcel_new(name + i));
        if (i == 0)
            usleep(100);
    }
    return NULL;
}

SCENARIO(uses_after_free_are_harmless_in_a_race)
{
    pthread_t users[3];
    for (uintptr_t i = 0; i < 3; i++)
        CHECK(pthread_create(&users[i], NULL, use_after_free, (void *)i) == 0);
    for (int i = 0; i < 100; i++) {
        if (i == 50)
            grow_heap();
        bilge_collect();
    }
    stop_collecting = 1;
    for (int i = 0; i < 3; i++)
        join(users[i]);
}
