#include "reclaim/zombies.h"

#include "leak/explanation.h"
#include "leak/paths.h"
#include "reclaim/quarantine.h"
#include "reclaim/sites.h"

enum { MOST_NOTES = 100 };

struct search {
    struct zombies *zombies;
    const struct marker *marker;
    struct holders holders;
    size_t reachable_count;
    struct live_graph live;
    struct paths paths;
    struct map counted, note_of_stacks, note_of_sites; /* the last two, plus one */
    const struct holder *holder;                       /* what is being scanned, or else: */
    uint32_t node;
    struct arena arena;
};

static struct record_path path_to(struct search *search, struct block zombie, uintptr_t at)
{
    struct record_links *links = &search->zombies->links;
    struct record_path path = { (uint32_t)links->count, 1 };
    if (search->holder) {
        vector_push(links, holder_link(search->holder, at));
    } else {
        path = paths_add(&search->paths, search->node, links);
        vector_last(links).offset = at - search->live.nodes[search->node].start;
    }
    vector_push(links, block_link(zombie, 0));
    path.count++;
    return path;
}

static uint64_t find_or_add_note(struct search *search, struct record_note note,
                                 struct block zombie, uintptr_t at)
{
    struct zombie_notes *notes = &search->zombies->notes;
    uint64_t sites =
        hash_add(stack_hash(note.stack, SITE_FRAMES), stack_hash(note.other_stack, SITE_FRAMES));
    if (!map_get(&search->note_of_sites, sites) && notes->count < MOST_NOTES) {
        note.path = path_to(search, zombie, at);
        vector_push(notes, note);
        map_set(&search->note_of_sites, sites, notes->count);
    }
    return map_get(&search->note_of_sites, sites);
}

static void note_pointer(void *argument, uintptr_t pointer, uintptr_t at, bool plain)
{
    struct search *search = argument;
    struct block block;
    if (!plain || !block_find(pointer, &block))
        return;
    block_tag tag = block_read_tag(block);
    if (!tag_has_state(tag, BLOCK_ZOMBIE) || !tag_is_intact(tag) ||
        !block_takes_pointer(block, tag, pointer) || map_get(&search->counted, block.start) ||
        tag_is_inherited(tag, depot_first_own_id()))
        return;
    map_set(&search->counted, block.start, true);
    struct record_note note = { .kind = RECORD_ZOMBIE,
                                .stack = quarantine_freed_at(block.start),
                                .other_stack = tag_stack(tag) };
    uint64_t stacks = (uint64_t)note.stack << STACK_ID_BITS | note.other_stack;
    uint64_t position = map_get(&search->note_of_stacks, stacks);
    if (!position && (position = find_or_add_note(search, note, block, at)))
        map_set(&search->note_of_stacks, stacks, position);
    if (position)
        search->zombies->notes.items[position - 1].count++;
}

static void search_holders(struct search *search, enum holder_rank rank)
{
    vector_each(holder, &search->holders) {
        search->holder = holder;
        if (holder_rank(holder) == rank)
            heap_each_pointer(holder->range, note_pointer, search);
    }
    search->holder = NULL;
}

static void count_reachable(struct block block, void *argument)
{
    struct search *search = argument;
    search->reachable_count += marker_colour(search->marker, block.start) == COLOUR_REACHABLE;
}

static void search_everywhere(void *argument)
{
    struct search *search = argument;
    uint32_t *own_site = ARENA_ARRAY(&search->arena, uint32_t, depot_id_limit() + 1);
    for (stack_id stack = 0; stack <= depot_id_limit(); stack++)
        own_site[stack] = stack;
    search_holders(search, HOLDER_GLOBAL);
    search_holders(search, HOLDER_LASTING);
    heap_each_place(count_reachable, search);
    live_graph_build(&search->live, search->reachable_count, search->marker, &search->holders,
                     &search->arena);
    search->paths = paths_prepare(&search->live, own_site, &search->arena);
    for (; search->node < search->live.graph.node_count; search->node++) {
        struct block block;
        if (block_find(search->live.nodes[search->node].start, &block))
            block_each_pointer(block, search->marker->pagemap, note_pointer, search);
    }
    search_holders(search, HOLDER_PASSING);
}

void zombies_find(struct zombies *zombies, struct arena *arena, struct roots *roots,
                  const struct census *census)
{
    *zombies = (struct zombies){ .notes.arena = arena, .links.arena = arena };
    if (census->marker.zombies.count == 0)
        return;
    struct search search = { .zombies = zombies,
                             .marker = &census->marker,
                             .holders = holders_of_roots(roots),
                             .counted.arena = &search.arena,
                             .note_of_stacks.arena = &search.arena,
                             .note_of_sites.arena = &search.arena };
    /* Without memory for the graph, the leaks are still worth reporting. */
    arena_try(search_everywhere, &search);
    arena_release(&search.arena);
}
