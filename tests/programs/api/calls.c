/* Collections on request, checks, generations, references and exemptions, under `collect`. */
#include "scenario.h"

static void *volatile kept;
static volatile uintptr_t hidden;

SCENARIO(collect_goes_through_probation)
{
    kept = block(100, 1);
    lose(5000);
    scrub();
    CHECK(bilge_collect() == 5000);
    CHECK(bilge_collect() == 0 && intact(kept, 100, 1));
}

SCENARIO(stats_count_blocks_and_collections)
{
    bilge_collect();
    struct bilge_statistics before = statistics();
    kept = block(100, 1);
    free(block(10, 1));
    lose(300);
    lose(400);
    scrub();
    bilge_collect();
    struct bilge_statistics after = statistics();
    CHECK(after.live.blocks == before.live.blocks + 1 &&
          after.live.bytes == before.live.bytes + 100);
    CHECK(after.lost.blocks == 0 && after.reclaimed.blocks == 2 && after.reclaimed.bytes == 700);
    CHECK(after.collections.request == 2 && after.collections.growth == 0);
    CHECK(after.max_pause_ns > 0 && after.total_pause_ns > after.max_pause_ns);
    CHECK(after.blocks.created == before.blocks.created + 4);
    CHECK(after.blocks.dead == before.blocks.dead + 3);
    CHECK(after.blocks.alive == before.blocks.alive + 1);
}

SCENARIO(stats_show_fragmentation)
{
    enum { COUNT = 40000, SIZE = 200 };
    static void *blocks[COUNT];
    for (int i = 0; i < COUNT; i++)
        blocks[i] = block(SIZE, 0);
    for (int i = 0; i < COUNT; i++)
        if (i % 8)
            free(blocks[i]);
    struct bilge_statistics now = statistics();
    CHECK(now.used_bytes >= COUNT / 8 * SIZE && now.held_bytes > 4 * now.used_bytes);
}

SCENARIO(check_counts_each_loss_once)
{
    CHECK(bilge_check() == 0);
    USE(parcel_new(1));
    scrub();
    CHECK(bilge_check() == PARCEL_LINKS);
    CHECK(bilge_check() == 0);
    lose(10);
    scrub();
    CHECK(bilge_collect() == PARCEL_LINKS * sizeof(struct parcel) + 10);
    CHECK(bilge_check() == 1);
    CHECK(bilge_check() == 0);
}

static NOINLINE void lose_and_litter(void)
{
    void *volatile copies[2048];
    copies[0] = block(10, 0);
    for (size_t i = 1; i < sizeof copies / sizeof *copies; i++)
        copies[i] = copies[0];
}

SCENARIO(dead_stack_hides_nothing)
{
    bilge_check();
    lose_and_litter();
    CHECK(bilge_check() == 1);
    lose_and_litter();
    CHECK(bilge_collect() == 20);
}

SCENARIO(a_pointer_in_a_register_is_a_root)
{
    register void *held __asm__("r13") = block(50, 3);
    __asm__ volatile("" : "+r"(held));
    scrub();
    CHECK(bilge_check() == 0 && bilge_collect() == 0);
    __asm__ volatile("" : "+r"(held));
    CHECK(intact(held, 50, 3));
    free(held);
}

SCENARIO(generations_count_to_two)
{
    char *mine = block(100, 1), *large = block(100000, 1);
    for (int age = 0; age < 4; age++) {
        CHECK(bilge_generation(mine + 50) == (age < 2 ? age : 2));
        CHECK(bilge_generation(large) == bilge_generation(mine));
        lose(10);
        scrub();
        bilge_check();
        bilge_collect();
    }
    CHECK(bilge_generation(NULL) == -1 && bilge_generation(&kept) == -1);
    hidden = HIDE(mine);
    free(mine);
    free(large);
    CHECK(bilge_generation(REVEAL(hidden)) == -1);
}

/* Under `run`, so that the lost block stays and grows old too. */
SCENARIO(old_blocks_never_look_young)
{
    kept = block(100, 1);
    void *large = block(100000, 1), *guarded = aligned_alloc(4096, 4000);
    CHECK(mprotect(guarded, 4096, PROT_READ) == 0);
    lose(DECOY);
    scrub();
    CHECK(bilge_check() == 1);
    for (int i = 1; i <= 4097; i++) {
        bilge_collect();
        CHECK(i < 2 || (bilge_generation(kept) == 2 && bilge_generation(large) == 2));
    }
    CHECK(bilge_check() == 0 && mprotect(guarded, 4096, PROT_READ | PROT_WRITE) == 0);
    free(guarded);
    free(large);
}

struct node {
    struct node *first, *second;
};

static NOINLINE void lose_pointer_to(struct node *target)
{
    struct node *stray = calloc(1, sizeof *stray);
    stray->second = target;
    USE(stray);
}

SCENARIO(references_and_cycles_are_found)
{
    struct node *a = calloc(1, sizeof *a), *b = calloc(1, sizeof *b), *c = calloc(1, sizeof *c);
    struct bilge_link links[3];
    a->second = b;
    b->first = c;
    USE(a);
    CHECK(bilge_count_references(a) == 0 && bilge_count_references(b) == 1);
    CHECK(bilge_count_cycles(a) == 0 && bilge_find_cycle(a, 0, links, 3) == 0);
    c->first = b->second = kept = a;
    lose_pointer_to(a);
    CHECK(bilge_count_references(&a->second) == 4 && bilge_count_cycles(a) == 2);
    CHECK(bilge_find_cycle(a, 0, links, 3) == 2);
    CHECK(links[0].block == a && links[0].offset == 8 && links[1].block == b &&
          links[1].offset == 8);
    links[2].block = NULL;
    CHECK(bilge_find_cycle(a, 1, links, 2) == 3 && links[1].offset == 0 && !links[2].block);
    CHECK(bilge_find_cycle(a, 2, links, 3) == 0 && bilge_count_references(links) == 0);
    grow_heap();
    c->second = c;
    CHECK(bilge_find_cycle(c, 0, links, 3) == 1 && links[0].block == c && links[0].offset == 8);
}

static NOINLINE void ignore_hidden_parcel(void)
{
    struct parcel *parcel = parcel_new(5);
    CHECK(bilge_ignore(parcel->data) == BILGE_OK);
    CHECK((parcel = realloc(parcel, sizeof *parcel + 1)) && (parcel = realloc(parcel, 50000)));
    hidden = HIDE(parcel);
}

SCENARIO(an_ignored_block_stays_through_realloc)
{
    CHECK(bilge_ignore(&kept) == BILGE_NOT_FOUND);
    ignore_hidden_parcel();
    scrub();
    CHECK(bilge_check() == 0 && bilge_collect() == 0 && parcel_ok(REVEAL(hidden), 5));
}

static NOINLINE void change_roots(int (*change)(const void *, size_t), int expected)
{
    CHECK(change(REVEAL(hidden), sizeof(void *)) == expected);
}

static int add(const void *start, size_t size)
{
    return bilge_add_roots(start, size);
}

static int take_away(const void *start, size_t size)
{
    return bilge_remove_roots(start, size);
}

static NOINLINE void hide_parcel(void)
{
    hidden = HIDE(parcel_new(1));
}

SCENARIO(roots_are_counted_and_removed)
{
    CHECK(bilge_add_roots((void *)4096, 1 << 20) == BILGE_OK);
    hide_parcel();
    change_roots(add, BILGE_OK);
    change_roots(add, BILGE_OK);
    change_roots(take_away, BILGE_OK);
    scrub();
    CHECK(bilge_check() == 1);
    change_roots(take_away, BILGE_OK);
    change_roots(take_away, BILGE_NOT_FOUND);
    scrub();
    CHECK(bilge_check() == PARCEL_LINKS - 1);
}

SCENARIO(nothing_is_collected_in_a_pause)
{
    CHECK(bilge_pause() == BILGE_OK && bilge_pause() == BILGE_OK && bilge_resume() == BILGE_OK);
    hide_parcel();
    churn();
    CHECK(bilge_collect() == 0 && statistics().reclaimed.blocks == 0);
    kept = REVEAL(hidden);
    CHECK(bilge_resume() == BILGE_OK);
    CHECK(bilge_resume() == BILGE_NOT_FOUND);
    while (statistics().reclaimed.bytes < 60 << 20)
        bilge_collect();
    CHECK(parcel_ok(kept, 1));
}

static NOINLINE void lose_what_a_rule_excuses(void)
{
    struct parcel *head = calloc(1, sizeof *head);
    head->next = kept;
    USE(head);
    kept = NULL;
}

SCENARIO(rules_apply_to_checks_and_requests)
{
    kept = parcel_new(1);
    lose_what_a_rule_excuses();
    lose(30);
    scrub();
    CHECK(bilge_check() == 1 && bilge_collect() == 30);
}

SCENARIO(only_collect_reclaims)
{
    lose(DECOY);
    scrub();
    CHECK(bilge_active() && bilge_collect() == 0 && bilge_collect() == 0);
    CHECK(statistics().lost.bytes == DECOY);
}
