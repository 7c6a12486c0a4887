/* What the sweep frees, against a model of the guard, on seeded random histories of real blocks
 * that are made, linked, lost, found again, written and freed between collections. */
#include "heap/heap.h"
#include "reclaim/sweep.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { NODES = 40, SITES = 8, HISTORIES = 150, COLLECTIONS = 10, NOWHERE = -1, PAYLOAD = 16 };

struct node {
    struct block block; /* `start` is 0 while there is none */
    int site, link;
    bool rooted, reachable, written;
    int times_lost; /* in collections running, unchanged */
};

struct site_model {
    stack_id stack;
    int losing_collections;
    bool keeps_losing, misused, suppressed;
};

static struct model {
    unsigned seed;
    bool any_site;
    struct node nodes[NODES];
    struct site_model sites[SITES];
    int special; /* a node in memory that the program has protected */
    int collection;
    struct probation last;
    size_t swept, refused;
} model;

static struct arena arenas[2], scratch;

static int pick(int choices)
{
    return rand_r(&model.seed) % choices;
}

static void set_link(struct node *node, int target)
{
    node->link = target;
    *(uintptr_t *)node->block.start = target == NOWHERE ? 0 : model.nodes[target].block.start;
}

/* Sites are weighed by what their blocks own, which the model leaves out: it links blocks only
 * where weight does not count. */
static void make_node(struct node *node)
{
    int site = pick(SITES), target = pick(NODES);
    size_t size = model.any_site ? 32 + 16 * (size_t)pick(1 << pick(12)) : 400000;
    *node = (struct node){ .site = site, .rooted = pick(2) };
    node->block = heap_allocate(&(struct heap_request){ .size = size, .zeroed = true },
                                heap_origin(tag_state_bits(BLOCK_LIVE), model.sites[site].stack));
    cr_assert(node->block.start);
    set_link(node, model.any_site && model.nodes[target].block.start ? target : NOWHERE);
}

static void write_node(struct node *node)
{
    ++*(uint64_t *)(node->block.start + PAYLOAD);
    node->written = true;
}

static void mark_freed(struct node *node)
{
    block_write_tag(node->block, tag_with_state(block_read_tag(node->block), BLOCK_FREED));
}

static bool is_linked_to(int target)
{
    for (struct node *node = model.nodes; node < model.nodes + NODES; node++)
        if (node->block.start && node->link == target)
            return true;
    return false;
}

static void run_program(void)
{
    for (struct node *node = model.nodes; node < model.nodes + NODES; node++) {
        int deed = pick(200), index = (int)(node - model.nodes);
        if (!node->block.start) {
            if (!is_linked_to(index))
                make_node(node);
        } else if (deed < 60) {
            node->rooted = false;
        } else if (deed < 70) {
            node->rooted = true;
        } else if (deed < 72) {
            write_node(node);
        } else if (deed < 74 && !is_linked_to(index)) {
            model.sites[node->site].misused |= node->times_lost > 0;
            mark_freed(node);
            heap_return(node->block);
            node->block.start = 0;
        }
    }
}

static void spread(bool marked[NODES])
{
    for (int from = 0; from < NODES; from++)
        for (int at = from;
             marked[at] && model.nodes[at].link != NOWHERE && !marked[model.nodes[at].link];) {
            at = model.nodes[at].link;
            marked[at] = true;
        }
}

static void review_in_model(void)
{
    bool reached[NODES], lost_more[SITES] = { false };
    size_t bytes[SITES] = { 0 };
    for (int i = 0; i < NODES; i++)
        reached[i] = model.nodes[i].block.start && model.nodes[i].rooted;
    spread(reached);
    for (int i = 0; i < NODES; i++) {
        struct node *node = &model.nodes[i];
        node->reachable = reached[i];
        if (!node->block.start || node->reachable) {
            node->times_lost = 0;
        } else {
            model.sites[node->site].misused |= node->written && node->times_lost > 0;
            lost_more[node->site] |= node->times_lost == 0;
            node->times_lost = node->written ? 1 : node->times_lost + 1;
            bytes[node->site] += block_requested(node->block, block_read_tag(node->block));
        }
        node->written = false;
    }
    for (int i = 0; i < SITES; i++) {
        struct site_model *site = &model.sites[i];
        site->losing_collections += lost_more[i];
        site->keeps_losing |= site->losing_collections >= 3 && bytes[i] >= 1 << 20;
    }
}

static void doom_in_model(bool doomed[NODES])
{
    bool kept[NODES];
    for (int i = 0; i < NODES; i++) {
        const struct node *node = &model.nodes[i];
        const struct site_model *site = &model.sites[node->site];
        kept[i] =
            node->block.start && (node->times_lost < 2 || i == model.special || site->misused ||
                                  site->suppressed || !(model.any_site || site->keeps_losing));
    }
    spread(kept);
    for (int i = 0; i < NODES; i++)
        doomed[i] = model.nodes[i].block.start && !kept[i];
}

static void note_lost(struct block block, block_tag tag, void *census)
{
    vector_push(&((struct census *)census)->lost, (struct found_block){ block.start, tag });
}

static void decide(struct probation *probation, struct found_blocks *doomed)
{
    struct census census = { .lost.arena = &scratch };
    struct ranges special = { .arena = &scratch };
    struct map answers = { .arena = &scratch };
    marker_init(&census.marker, &scratch, NULL);
    for (const struct node *node = model.nodes; node < model.nodes + NODES; node++)
        if (node->block.start && node->rooted)
            marker_add_block(&census.marker, node->block.start);
    marker_run(&census.marker, COLOUR_REACHABLE);
    marker_each_unmarked(&census.marker, note_lost, &census);
    for (const struct site_model *site = model.sites; site < model.sites + SITES; site++)
        map_set(&answers, site->stack, site->suppressed ? RULE_SUPPRESSES : RULE_ALLOWS);
    uintptr_t protected = model.nodes[model.special].block.start;
    if (protected)
        vector_push(&special, (struct range){ protected + 1, protected + 2 });
    struct arena *arena = &arenas[model.collection % 2];
    arena_release(arena);
    probation_review(probation, arena, &model.last, &census);
    probation_decide(probation, &census.marker,
                     &(struct sweep_terms){ &answers, &special, model.any_site }, doomed);
}

static void collect(void *unused)
{
    (void)unused;
    struct probation probation;
    struct found_blocks doomed = { .arena = &scratch };
    struct words swept = { .arena = &scratch };
    bool expected[NODES];
    review_in_model();
    doom_in_model(expected);
    decide(&probation, &doomed);

    /* The program runs between the snapshot and the sweep. */
    int victim = pick(4 * NODES);
    bool meddled = victim < NODES && expected[victim];
    if (meddled) {
        write_node(&model.nodes[victim]);
        model.sites[model.nodes[victim].site].misused = true;
        model.refused++;
    }
    cr_assert_eq(sweep_confirm(&probation), !meddled);
    vector_reserve(&swept, doomed.count + 1);
    struct record_amount amount = sweep_claim(&probation, &swept);
    for (int i = 0; i < NODES; i++) {
        struct node *node = &model.nodes[i];
        if (!node->block.start)
            continue;
        block_tag tag = block_read_tag(node->block);
        cr_assert_eq(tag_is_freed(tag), expected[i] && !meddled, "collection %d, node %d",
                     model.collection, i);
        if (tag_is_freed(tag)) {
            amount.blocks--;
            amount.bytes -= block_requested(node->block, tag);
            *node = (struct node){ 0 };
            model.swept++;
        }
    }
    cr_assert(amount.blocks == 0 && amount.bytes == 0);
    sweep_return(&swept);
    model.last = probation;
}

static void play_histories(bool any_site)
{
    size_t swept = 0, refused = 0;
    heap_start();
    for (unsigned history = 0; history < HISTORIES; history++) {
        model = (struct model){ .seed = history, .any_site = any_site };
        model.special = pick(NODES);
        for (int i = 0; i < SITES; i++) {
            frame_id frames[RECORD_MAX_FRAMES] = { depot_intern_frame(
                (struct record_frame){ 1 + i, .module = RECORD_NONE }) };
            model.sites[i].stack = depot_intern_stack(RECORD_MALLOC, frames);
            model.sites[i].suppressed = pick(10) == 0;
        }
        for (; model.collection < COLLECTIONS; model.collection++) {
            run_program();
            cr_assert(arena_try(collect, NULL));
            arena_release(&scratch);
            heap_space.collection++;
        }
        for (struct node *node = model.nodes; node < model.nodes + NODES; node++) {
            if (node->block.start) {
                mark_freed(node);
                heap_return(node->block);
            }
        }
        swept += model.swept;
        refused += model.refused;
    }
    cr_assert(swept > HISTORIES && refused > 0, "the histories reach too little");
}

Test(sweep, frees_what_the_model_dooms_when_the_program_asks)
{
    play_histories(true);
}

Test(sweep, otherwise_frees_only_from_sites_that_keep_losing)
{
    play_histories(false);
}
