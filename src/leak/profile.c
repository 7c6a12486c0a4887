#include "leak/profile.h"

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

struct profiler {
    const struct profile_request *request;
    struct live_profile *profile;
    struct roots *roots;
    const struct marker *marker;
    struct holders holders;
    stack_id first_own;
    size_t block_count;
    struct range free_run; /* the free slots, of one size, that the walk has just passed */
    size_t free_size;
    uint32_t *live_of_stack; /* plus one */
    uint32_t *site_of_stack;
    struct map site_of_key;
    struct live_graph live;
    struct arena graph_arena, step_arena;
};

/* The depth of a recursion does not tell sites apart. */
uint64_t profile_site_key(stack_id stack)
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

static void add_stack(struct profiler *profiler, stack_id stack)
{
    struct live_profile *profile = profiler->profile;
    uint64_t key = profile_site_key(stack);
    uint32_t site = (uint32_t)map_get(&profiler->site_of_key, key);
    if (!site) {
        vector_push(&profile->sites, (struct record_live_site){ .stack = stack });
        vector_push(&profile->site_keys, key);
        map_set(&profiler->site_of_key, key, site = (uint32_t)profile->sites.count);
    }
    vector_push(&profile->live, (struct record_live){ .stack = stack, .site = site - 1 });
    profiler->live_of_stack[stack] = (uint32_t)profile->live.count;
    profiler->site_of_stack[stack] = site - 1;
}

/* A slab goes back only when all of it is free. Its free slots are put down to the next block,
 * less whole slabs. A slab is the least that both a page and a slot divide. */
static uint64_t pinned_by(const struct profiler *profiler, struct block block)
{
    if (profiler->free_run.end != block.start || profiler->free_size != block.size)
        return 0;
    size_t run = range_size(profiler->free_run), common = block.size & -block.size;
    ASSERT(common > 0);
    size_t slab = block.size * (common < OS_PAGE_SIZE ? OS_PAGE_SIZE / common : 1);
    return run % slab;
}

static inline void count_block(struct block block, void *argument)
{
    struct profiler *profiler = argument;
    block_tag tag = block_read_tag(block);
    if (tag_is_freed(tag)) {
        if (profiler->free_run.end != block.start || profiler->free_size != block.size)
            profiler->free_run.start = block.start;
        profiler->free_run.end = block.start + block.size;
        profiler->free_size = block.size;
        return;
    }
    if (marker_colour(profiler->marker, block.start) != COLOUR_REACHABLE)
        return;
    stack_id stack = stack_of_tag(tag);
    if (!profiler->live_of_stack[stack])
        add_stack(profiler, stack);
    profiler->block_count++;
    profiler->profile->sites.items[profiler->site_of_stack[stack]].pinned_bytes +=
        pinned_by(profiler, block);
    if (stack < profiler->first_own) {
        profiler->profile->inherited_bytes += size_of_block(block, tag);
        return;
    }
    struct record_live *live = &profiler->profile->live.items[profiler->live_of_stack[stack] - 1];
    live->amount.blocks++;
    live->amount.bytes += size_of_block(block, tag);
    live->generations[block_generation(tag)]++;
}

static void count_sites(struct profiler *profiler)
{
    struct live_profile *profile = profiler->profile;
    heap_each_place(count_block, profiler);
    vector_each(live, &profile->live) {
        struct record_live_site *site = &profile->sites.items[live->site];
        const struct record_live *shown =
            &profile->live.items[profiler->live_of_stack[site->stack] - 1];
        if (live->amount.bytes > shown->amount.bytes)
            site->stack = live->stack;
        site->amount.blocks += live->amount.blocks;
        site->amount.bytes += live->amount.bytes;
        site->retained = site->amount;
    }
}

static uint32_t site_of(const struct profiler *profiler, uint32_t node)
{
    return profiler->site_of_stack[profiler->live.stacks[node]];
}

static bool is_own(const struct profiler *profiler, uint32_t node)
{
    return profiler->live.stacks[node] >= profiler->first_own;
}

static uint32_t node_asked_about(const struct profiler *profiler)
{
    const struct record_why *why = &profiler->profile->about.why;
    return why->answer == RECORD_IS_REACHABLE
               ? live_graph_node(&profiler->live,
                                 profiler->profile->links.items[why->path.first].address)
               : GRAPH_NO_NODE;
}

/* A site's typical block is the one that halves its bytes, in the order of the search. */
static void find_paths(struct profiler *profiler)
{
    struct live_profile *profile = profiler->profile;
    const struct live_graph *live = &profiler->live;
    struct paths paths = paths_prepare(live, profiler->site_of_stack, &profiler->step_arena);
    uint64_t *passed = ARENA_ARRAY(&profiler->step_arena, uint64_t, profile->sites.count);
    for (uint32_t node = 0; node < live->graph.node_count; node++) {
        uint32_t index = site_of(profiler, node);
        struct record_live_site *site = &profile->sites.items[index];
        passed[index] += is_own(profiler, node) ? live->sizes[node] : 0;
        if (site->path.count == 0 && 2 * passed[index] >= site->amount.bytes)
            site->path = paths_add(&paths, node, &profile->links);
    }
    uint32_t subject = node_asked_about(profiler);
    if (subject != GRAPH_NO_NODE)
        profile->about.why.path = paths_add(&paths, subject, &profile->links);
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
static void find_retained(struct profiler *profiler, uint32_t subject)
{
    struct live_profile *profile = profiler->profile;
    struct arena *arena = &profiler->step_arena;
    uint32_t count = profiler->live.graph.node_count;
    uint64_t *bytes = profiler->live.sizes;
    uint32_t *dominator = ARENA_DENSE_ARRAY(&profiler->graph_arena, uint32_t, count);
    dominators_find(&profiler->live.graph, &profiler->live.entries, dominator, arena);
    arena_release(arena);

    uint32_t *dominated = ARENA_DENSE_ARRAY(arena, uint32_t, count);
    uint32_t *inherited = ARENA_ARRAY(arena, uint32_t, count);
    uint32_t *counted_until = ARENA_ARRAY(arena, uint32_t, profile->sites.count);
    for (uint32_t node = 0; profiler->first_own && node < count; node++) {
        inherited[node] = !is_own(profiler, node);
        bytes[node] *= is_own(profiler, node);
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
    vector_each(site, &profile->sites)
        site->retained = (struct record_amount){ 0 };
    for (uint32_t position = 0; position < count; position++) {
        uint32_t node = order[position], site = site_of(profiler, node);
        if (position < counted_until[site])
            continue;
        counted_until[site] = position + dominated[node];
        profile->sites.items[site].retained.blocks += dominated[node] - inherited[node];
        profile->sites.items[site].retained.bytes += bytes[node];
    }
    if (subject != GRAPH_NO_NODE)
        profile->about.why.retained =
            (struct record_amount){ dominated[subject] - inherited[subject], bytes[subject] };
}

static void profile_graph(void *argument)
{
    struct profiler *profiler = argument;
    live_graph_build(&profiler->live, profiler->block_count, profiler->marker, &profiler->holders,
                     &profiler->graph_arena);
    uint32_t subject = node_asked_about(profiler);
    find_paths(profiler);
    arena_release(&profiler->step_arena);
    find_retained(profiler, subject);
    arena_release(&profiler->step_arena);
    profiler->profile->about.has_paths = true;
    if (profiler->request->cycles)
        question_cycles(profiler->profile, &profiler->live, profiler->marker->pagemap,
                        &profiler->step_arena);
}

static bool can_afford_graph(const struct profiler *profiler)
{
    if (profiler->request->holds_program)
        return profiler->block_count <= MOST_BLOCKS_WHILE_HOLDING;
    return profiler->block_count * BYTES_FOR_EACH_NODE <=
           os_memory_headroom(profiler->roots->arena);
}

struct live_profile *profile_live_heap(const struct profile_request *request, struct roots *roots,
                                       const struct census *census, struct arena *arena)
{
    struct live_profile *profile = arena_allocate(arena, sizeof *profile);
    *profile = (struct live_profile){ .sites.arena = arena,
                                      .site_keys.arena = arena,
                                      .live.arena = arena,
                                      .links.arena = arena,
                                      .cycles.arena = arena,
                                      .stacks.arena = arena };
    struct profiler profiler = {
        .request = request,
        .profile = profile,
        .roots = roots,
        .marker = &census->marker,
        .holders = holders_of_roots(roots),
        .first_own = depot_first_own_id(),
        .live_of_stack = ARENA_ARRAY(roots->arena, uint32_t, depot_id_limit() + 1),
        .site_of_stack = ARENA_ARRAY(roots->arena, uint32_t, depot_id_limit() + 1),
        .site_of_key.arena = roots->arena,
    };
    vector_each(holder, &profiler.holders)
        if (holder->kind == RECORD_IN_STACK)
            vector_push(&profile->stacks, holder->range);
    ranges_normalize(&profile->stacks);

    count_sites(&profiler);
    if (request->why)
        question_why(profile, request->why, profiler.marker, &profiler.holders);
    /* Without memory for the graph, the sites are still worth having. */
    if (can_afford_graph(&profiler))
        arena_try(profile_graph, &profiler);
    arena_release(&profiler.graph_arena);
    arena_release(&profiler.step_arena);
    return profile;
}
