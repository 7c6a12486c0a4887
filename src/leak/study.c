#include "leak/study.h"

#include "base/map.h"
#include "leak/dominators.h"
#include "leak/paths.h"
#include "leak/questions.h"
#include "os/headroom.h"

enum {
    /* Some tens of milliseconds. */
    MOST_BLOCKS_WHILE_HOLDING = 250000,
    BYTES_FOR_EACH_NODE = 96,
};

struct student {
    const struct study_request *request;
    struct study *study;
    struct roots *roots;
    const struct marker *marker;
    struct holders holders;
    stack_id first_own;
    size_t block_count;
    uint32_t *live_of_stack; /* plus one */
    uint32_t *site_of_stack;
    struct map site_of_key;
    struct live_graph live;
    struct arena graph_arena, step_arena;
};

/* The depth of a recursion does not tell sites apart. */
static uint64_t site_key(stack_id stack)
{
    struct stack_trace trace;
    depot_get(stack, &trace);
    uint64_t seen[RECORD_SITE_FRAMES], key = hash_add(0, trace.allocator);
    for (uint32_t i = 0, count = 0; i < trace.count && count < RECORD_SITE_FRAMES; i++) {
        uint32_t first = 0;
        seen[count] = hash_add(hash_add(0, trace.frames[i].module), trace.frames[i].offset);
        while (seen[first] != seen[count])
            first++;
        if (first == count)
            key = hash_add(key, seen[count++]);
    }
    return key;
}

static void add_stack(struct student *student, stack_id stack)
{
    struct study *study = student->study;
    uint64_t key = site_key(stack);
    uint32_t site = (uint32_t)map_get(&student->site_of_key, key);
    if (!site) {
        vector_push(&study->sites, (struct record_live_site){ .stack = stack });
        vector_push(&study->site_keys, key);
        map_set(&student->site_of_key, key, site = (uint32_t)study->sites.count);
    }
    vector_push(&study->live, (struct record_live){ .stack = stack, .site = site - 1 });
    student->live_of_stack[stack] = (uint32_t)study->live.count;
    student->site_of_stack[stack] = site - 1;
}

static inline void count_block(struct block block, void *argument)
{
    struct student *student = argument;
    if (marker_colour(student->marker, block.start) != COLOUR_REACHABLE)
        return;
    block_tag tag = block_read_tag(block);
    if (tag_is_freed(tag))
        return;
    stack_id stack = stack_of_tag(tag);
    if (!student->live_of_stack[stack])
        add_stack(student, stack);
    student->block_count++;
    if (stack < student->first_own) {
        student->study->inherited_bytes += size_of_block(block, tag);
        return;
    }
    struct record_live *live = &student->study->live.items[student->live_of_stack[stack] - 1];
    live->amount.blocks++;
    live->amount.bytes += size_of_block(block, tag);
    live->generations[block_generation(tag)]++;
}

static void count_sites(struct student *student)
{
    struct study *study = student->study;
    heap_each_place(count_block, student);
    vector_each(live, &study->live) {
        struct record_live_site *site = &study->sites.items[live->site];
        const struct record_live *shown =
            &study->live.items[student->live_of_stack[site->stack] - 1];
        if (live->amount.bytes > shown->amount.bytes)
            site->stack = live->stack;
        site->amount.blocks += live->amount.blocks;
        site->amount.bytes += live->amount.bytes;
        site->retained = site->amount;
    }
}

static uint32_t site_of(const struct student *student, uint32_t node)
{
    return student->site_of_stack[student->live.stacks[node]];
}

static bool is_own(const struct student *student, uint32_t node)
{
    return student->live.stacks[node] >= student->first_own;
}

static uint32_t node_asked_about(const struct student *student)
{
    const struct record_why *why = &student->study->about.why;
    return why->answer == RECORD_IS_REACHABLE
               ? live_graph_node(&student->live,
                                 student->study->links.items[why->path.first].address)
               : GRAPH_NO_NODE;
}

/* A site's typical block is the one that halves its bytes, in the order of the search. */
static void find_paths(struct student *student)
{
    struct study *study = student->study;
    const struct live_graph *live = &student->live;
    struct paths paths = paths_prepare(live, student->site_of_stack, &student->step_arena);
    uint64_t *passed = ARENA_ARRAY(&student->step_arena, uint64_t, study->sites.count);
    for (uint32_t node = 0; node < live->graph.node_count; node++) {
        uint32_t index = site_of(student, node);
        struct record_live_site *site = &study->sites.items[index];
        passed[index] += is_own(student, node) ? live->sizes[node] : 0;
        if (site->path.count == 0 && 2 * passed[index] >= site->amount.bytes)
            site->path = paths_add(&paths, node, &study->links);
    }
    uint32_t subject = node_asked_about(student);
    if (subject != GRAPH_NO_NODE)
        study->about.why.path = paths_add(&paths, subject, &study->links);
}

/* Lists the nodes so that what each dominates follows it. Overwrites `dominator`. */
static uint32_t *order_by_dominance(uint32_t *dominator, const uint32_t *dominated, uint32_t count,
                                    struct arena *arena)
{
    uint32_t *order = ARENA_DENSE_ARRAY(arena, uint32_t, count), *next_below = dominator,
             next_top = 0;
    for (uint32_t node = 0; node < count; node++) {
        uint32_t *next =
            dominator[node] == GRAPH_NO_NODE ? &next_top : &next_below[dominator[node]];
        order[*next] = node;
        next_below[node] = *next + 1;
        *next += dominated[node];
    }
    return order;
}

/* Turns the graph's sizes into retained sizes. A block under one of its own site counts once. */
static void find_retained(struct student *student, uint32_t subject)
{
    struct study *study = student->study;
    struct arena *arena = &student->step_arena;
    uint32_t count = student->live.graph.node_count;
    uint64_t *bytes = student->live.sizes;
    uint32_t *dominator = ARENA_DENSE_ARRAY(&student->graph_arena, uint32_t, count);
    dominators_find(&student->live.graph, &student->live.entries, dominator, arena);
    arena_release(arena);

    uint32_t *dominated = ARENA_DENSE_ARRAY(arena, uint32_t, count);
    uint32_t *inherited = ARENA_ARRAY(arena, uint32_t, count);
    uint32_t *counted_until = ARENA_ARRAY(arena, uint32_t, study->sites.count);
    for (uint32_t node = 0; student->first_own && node < count; node++) {
        inherited[node] = !is_own(student, node);
        bytes[node] *= is_own(student, node);
    }
    for (uint32_t node = count; node-- > 0;) {
        uint32_t above = dominator[node];
        dominated[node]++;
        if (above == GRAPH_NO_NODE)
            continue;
        dominated[above] += dominated[node];
        bytes[above] += bytes[node];
        if (inherited[node])
            inherited[above] += inherited[node];
    }
    const uint32_t *order = order_by_dominance(dominator, dominated, count, arena);
    vector_each(site, &study->sites)
        site->retained = (struct record_amount){ 0 };
    for (uint32_t position = 0; position < count; position++) {
        uint32_t node = order[position], site = site_of(student, node);
        if (position < counted_until[site])
            continue;
        counted_until[site] = position + dominated[node];
        study->sites.items[site].retained.blocks += dominated[node] - inherited[node];
        study->sites.items[site].retained.bytes += bytes[node];
    }
    if (subject != GRAPH_NO_NODE)
        study->about.why.retained =
            (struct record_amount){ dominated[subject] - inherited[subject], bytes[subject] };
}

static void study_graph(void *argument)
{
    struct student *student = argument;
    live_graph_build(&student->live, student->block_count, student->marker, &student->holders,
                     &student->graph_arena);
    uint32_t subject = node_asked_about(student);
    find_paths(student);
    arena_release(&student->step_arena);
    find_retained(student, subject);
    arena_release(&student->step_arena);
    student->study->about.has_paths = true;
    if (student->request->cycles)
        question_cycles(student->study, &student->live, student->marker->pagemap,
                        &student->step_arena);
}

static bool can_afford_graph(const struct student *student)
{
    if (student->request->holds_program)
        return student->block_count <= MOST_BLOCKS_WHILE_HOLDING;
    return student->block_count * BYTES_FOR_EACH_NODE <= os_memory_headroom(student->roots->arena);
}

struct study *study_live_heap(const struct study_request *request, struct roots *roots,
                              const struct census *census, struct arena *arena)
{
    struct study *study = arena_allocate(arena, sizeof *study);
    *study = (struct study){ .sites.arena = arena,
                             .site_keys.arena = arena,
                             .live.arena = arena,
                             .links.arena = arena,
                             .cycles.arena = arena,
                             .stacks.arena = arena };
    struct student student = {
        .request = request,
        .study = study,
        .roots = roots,
        .marker = &census->marker,
        .holders = holders_of_roots(roots),
        .first_own = depot_first_own_id(),
        .live_of_stack = ARENA_ARRAY(roots->arena, uint32_t, depot_id_limit() + 1),
        .site_of_stack = ARENA_ARRAY(roots->arena, uint32_t, depot_id_limit() + 1),
        .site_of_key.arena = roots->arena,
    };
    vector_each(holder, &student.holders)
        if (holder->kind == RECORD_IN_STACK)
            vector_push(&study->stacks, holder->range);
    ranges_normalize(&study->stacks);

    count_sites(&student);
    if (request->why)
        question_why(study, request->why, student.marker, &student.holders);
    /* Without memory for the graph, the sites are still worth having. */
    if (can_afford_graph(&student))
        arena_try(study_graph, &student);
    arena_release(&student.graph_arena);
    arena_release(&student.step_arena);
    return study;
}
