/* The marker, the components and the kinds of lost blocks against naive models, on seeded random
 * graphs of real blocks. */
#include "heap/heap.h"
#include "leak/explanation.h"
#include "leak/shape.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { MOST_NODES = 60, GRAPHS = 300, LEAST_SIZE = 64 };

enum link { NO_LINK, GENEROUS, PLAIN };

struct model {
    int count;
    struct block blocks[MOST_NODES];
    enum link links[MOST_NODES][MOST_NODES];
};

static struct arena arena;

static struct block new_block(size_t size)
{
    struct block block = heap_allocate(&(struct heap_request){ .size = size },
                                       heap_origin(tag_state_bits(BLOCK_LIVE), STACK_UNKNOWN));
    cr_assert(block.start);
    return block;
}

static void free_block(struct block block)
{
    block_write_tag(block, tag_with_state(block_read_tag(block), BLOCK_FREED));
    heap_return(block);
}

static size_t requested(struct block block)
{
    return block_requested(block, block_read_tag(block));
}

/* Each link has a 16-byte cell of its own, anywhere in the block. */
static void add_link(struct model *model, int from, int cell, int to, unsigned *seed)
{
    struct block target = model->blocks[to];
    uintptr_t word = target.start + rand_r(seed) % requested(target);
    int way = rand_r(seed) % 12;
    if (way == 0)
        word = target.start + requested(target);
    else if (way == 1)
        word = target.start - sizeof word;
    else if (way == 2)
        word |= (uintptr_t)(1 + rand_r(seed) % 0xffff) << 47;
    memcpy((char *)model->blocks[from].start + 16 * (size_t)cell + (way == 3 ? 3 : 0), &word,
           sizeof word);
    enum link link = way <= 3 ? GENEROUS : PLAIN;
    if (link > model->links[from][to])
        model->links[from][to] = link;
    /* The word before one block is also just past all that its neighbour may use. */
    for (int other = 0; other < model->count; other++)
        if (word == model->blocks[other].start + block_usable(model->blocks[other]) &&
            !model->links[from][other])
            model->links[from][other] = GENEROUS;
}

/* Sizes are multiples of 16, so every block has slack. */
static void make_model(struct model *model, unsigned *seed)
{
    memset(model, 0, sizeof *model);
    model->count = 1 + rand_r(seed) % MOST_NODES;
    for (int node = 0; node < model->count; node++)
        model->blocks[node] =
            new_block(LEAST_SIZE + 16 * (rand_r(seed) % (1 << rand_r(seed) % 13)));
    for (int node = 0; node < model->count; node++) {
        int cells = (int)(requested(model->blocks[node]) / 16), links = rand_r(seed) % 4;
        for (int i = 0; i < links; i++)
            add_link(model, node, cells * i / links + rand_r(seed) % (cells / links),
                     rand_r(seed) % model->count, seed);
    }
}

static void reach(const struct model *model, int node, enum link least, bool reached[MOST_NODES])
{
    for (int to = 0; to < model->count; to++) {
        if (model->links[node][to] >= least && !reached[to]) {
            reached[to] = true;
            reach(model, to, least, reached);
        }
    }
}

static void for_each_graph(void (*check)(void *))
{
    heap_start();
    static struct model model;
    for (unsigned graph = 0; graph < GRAPHS; graph++) {
        unsigned seed = graph;
        make_model(&model, &seed);
        cr_assert(arena_try(check, &model));
        arena_release(&arena);
        for (int node = 0; node < model.count; node++)
            free_block(model.blocks[node]);
    }
}

static void check_marker(void *argument)
{
    const struct model *model = argument;
    bool strictly[MOST_NODES] = { true }, generously[MOST_NODES] = { true };
    reach(model, 0, PLAIN, strictly);
    reach(model, 0, GENEROUS, generously);
    struct marker marker;
    uintptr_t root = model->blocks[0].start;
    marker_init(&marker, &arena, NULL);
    marker_add_range(&marker, (struct range){ (uintptr_t)&root, (uintptr_t)(&root + 1) });
    marker_run(&marker, COLOUR_REACHABLE);
    marker_run(&marker, COLOUR_POSSIBLE);
    for (int node = 0; node < model->count; node++)
        cr_assert_eq(marker_colour(&marker, model->blocks[node].start),
                     strictly[node]     ? COLOUR_REACHABLE
                     : generously[node] ? COLOUR_POSSIBLE
                                        : COLOUR_NONE);
}

Test(marker, colours_what_a_naive_search_reaches)
{
    for_each_graph(check_marker);
}

static void note_in_use(struct block block, void *found)
{
    block_tag tag = block_read_tag(block);
    if (!tag_is_freed(tag))
        vector_push((struct found_blocks *)found, (struct found_block){ block.start, tag });
}

static void check_kinds(void *argument)
{
    const struct model *model = argument;
    bool leads[MOST_NODES][MOST_NODES] = { 0 };
    uint64_t expected[RECORD_KINDS] = { 0 }, actual[RECORD_KINDS] = { 0 }, cycles = 0;
    for (int node = 0; node < model->count; node++)
        reach(model, node, PLAIN, leads[node]);
    for (int node = 0; node < model->count; node++) {
        bool owned = false, first_of_cycle = leads[node][node];
        for (int other = 0; other < model->count; other++) {
            owned |= model->links[other][node] == PLAIN;
            first_of_cycle &= other >= node || !leads[node][other] || !leads[other][node];
        }
        cycles += first_of_cycle;
        expected[leads[node][node] ? RECORD_CYCLE
                 : owned           ? RECORD_INDIRECT
                                   : RECORD_DIRECT] += requested(model->blocks[node]);
    }

    struct found_blocks lost = { .arena = &arena };
    struct explanation explanation;
    heap_each_place(note_in_use, &lost);
    cr_assert_eq(lost.count, model->count);
    explanation_init(&explanation, &arena, &(struct explanation){ 0 });
    explain_lost(&explanation, &lost, false, &arena, NULL);
    vector_each(group, &explanation.groups) {
        actual[group->kind] += group->amount.bytes;
        if (group->owner == RECORD_NONE)
            cr_assert_neq(group->kind, RECORD_INDIRECT);
        else
            cr_assert_lt(group->owner, group - explanation.groups.items);
    }
    vector_each(cycle, &explanation.cycles)
        cycles -= cycle->count;
    cr_assert_arr_eq(actual, expected, sizeof expected);
    cr_assert_eq(cycles, 0);
}

Test(explanation, gives_the_kinds_and_cycles_of_a_transitive_closure)
{
    for_each_graph(check_kinds);
}

Test(blocks, size_classes_are_jemallocs)
{
    heap_start();
    for (size_t size = SMALLEST_SLOT - TAG_SIZE; size <= LARGEST_SMALL_REQUEST; size++)
        cr_assert_eq(size_class_for(size).size, jemalloc_nallocx(size + TAG_SIZE, 0));
}

/* Pages pass from one size to another full of bytes that must never be taken for tags. */
Test(blocks, every_address_resolves_after_pages_are_reused)
{
    enum { BLOCKS = 400 };
    static struct block blocks[BLOCKS];
    unsigned seed = 1;
    heap_start();
    for (int round = 0; round < 60; round++) {
        size_t size = 1 + rand_r(&seed) % (32 << round % 11);
        for (int i = 0; i < BLOCKS; i++) {
            blocks[i] = new_block(size);
            for (size_t at = 0; at + TAG_SIZE <= size; at += TAG_SIZE)
                *(block_tag *)(blocks[i].start + at) = block_read_tag(blocks[i]);
        }
        size_t found = 0;
        struct block block;
        for (uintptr_t at = heap_space.start; heap_holds(at); at += GRANULE)
            found += block_find_in_use(at, &block) ? GRANULE : 0;
        cr_assert_eq(found, BLOCKS * blocks[0].size);
        for (int i = 0; i < BLOCKS; i++) {
            cr_assert(block_find_in_use(blocks[i].start + rand_r(&seed) % size, &block));
            cr_assert(block.start == blocks[i].start && requested(block) == size);
            free_block(blocks[i]);
        }
        heap_flush(false);
    }
}

struct drawing {
    const char *edges; /* for each node, the digits of its targets, then a blank */
    enum record_shape shape;
    size_t loop_length;
};

static void check_drawing(void *argument)
{
    const struct drawing *drawing = argument;
    uint32_t first_edge[11] = { 0 }, targets[100], edges = 0;
    struct graph graph = { 0, first_edge, targets };
    for (const char *at = drawing->edges; *at; at++) {
        if (*at == ' ')
            first_edge[++graph.node_count] = edges;
        else
            targets[edges++] = (uint32_t)(*at - '0');
    }
    struct components components = components_find(&graph, &arena);
    struct component component = components_at(&components, &graph, 0);
    struct shape_scratch scratch = { .arena = &arena };
    struct indexes loop = { .arena = &arena };
    cr_assert_eq(component.size, graph.node_count);
    cr_assert_eq(shape_of(&component, &scratch), drawing->shape, "%s", drawing->edges);
    shape_shortest_loop(&component, 0, &scratch, &loop);
    cr_assert_eq(loop.count, drawing->loop_length, "%s", drawing->edges);
}

Test(shape, names_each_shape_and_finds_its_shortest_loop)
{
    static struct drawing drawings[] = {
        { "0 ", RECORD_SELF_LOOP, 1 },
        { "01 0 ", RECORD_PAIR, 2 },
        { "11 2 3 0 ", RECORD_RING, 4 },
        { "1 02 13 2 ", RECORD_DOUBLY_LINKED, 2 },
        { "13 02 13 20 ", RECORD_DOUBLY_LINKED, 2 },
        { "12 034 0 1 1 ", RECORD_PARENT_AND_CHILDREN, 2 },
        { "1 02 03 0 ", RECORD_PARENT_AND_CHILDREN, 2 },
        { "13 2 3 41 02 ", RECORD_TANGLE, 3 },
    };
    for (size_t i = 0; i < sizeof drawings / sizeof *drawings; i++)
        cr_assert(arena_try(check_drawing, &drawings[i]));
}
