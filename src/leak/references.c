#include "leak/references.h"

#include "base/map.h"
#include "leak/live_graph.h"

/* The start of the block in use that a plain pointer leads to, or 0. */
static uintptr_t target_of(uintptr_t address, bool plain)
{
    struct block block;
    return plain && block_find_in_use(address, &block) &&
                   block_takes_pointer(block, block_read_tag(block), address)
               ? block.start
               : 0;
}

struct count {
    struct roots *roots;
    struct block target;
    size_t references;
};

static inline void count_pointer(void *argument, uintptr_t address, uintptr_t at, bool plain)
{
    struct count *count = argument;
    (void)at;
    count->references += address - count->target.start < count->target.size &&
                         target_of(address, plain) == count->target.start;
}

static inline void count_in_block(struct block block, void *argument)
{
    struct count *count = argument;
    if (!tag_is_freed(block_read_tag(block)))
        block_each_pointer(block, &count->roots->pagemap, count_pointer, count);
}

size_t references_count(struct roots *roots, uintptr_t start)
{
    struct count count = { .roots = roots };
    if (!block_find_in_use(start, &count.target))
        return 0;
    struct holders holders = holders_of_roots(roots);
    vector_each(holder, &holders)
        if (holder_rank(holder) != HOLDER_PASSING && !holder->is_copy)
            heap_each_pointer(holder->range, count_pointer, &count);
    heap_each_place(count_in_block, &count);
    return count.references;
}

/* A block, and the pointer by which the search first came to it. */
struct step {
    uintptr_t block;
    size_t from, offset;
};

struct search {
    struct steps VECTOR_OF(struct step) steps;
    struct map seen;
    size_t current;
    size_t cycles, which;
    struct step closing;
};

static void follow(void *argument, uintptr_t address, uintptr_t at, bool plain)
{
    struct search *search = argument;
    struct step step = { target_of(address, plain), search->current,
                         at - search->steps.items[search->current].block };
    if (step.block == search->steps.items[0].block) {
        if (search->cycles++ == search->which)
            search->closing = step;
    } else if (step.block && !map_get(&search->seen, step.block)) {
        map_set(&search->seen, step.block, true);
        vector_push(&search->steps, step);
    }
}

size_t references_find_cycles(struct roots *roots, uintptr_t start, size_t which,
                              struct cycle_links *links)
{
    struct search search = { .steps.arena = roots->arena,
                             .seen.arena = roots->arena,
                             .which = which };
    struct block block;
    vector_push(&search.steps, (struct step){ .block = start });
    for (; search.current < search.steps.count; search.current++)
        if (block_find_in_use(search.steps.items[search.current].block, &block))
            block_each_pointer(block, &roots->pagemap, follow, &search);
    if (search.cycles <= which)
        return search.cycles;

    for (struct step step = search.closing;; step = search.steps.items[step.from]) {
        vector_push(links, (struct cycle_link){ search.steps.items[step.from].block, step.offset });
        if (step.from == 0)
            break;
    }
    for (size_t low = 0, high = links->count - 1; low < high; low++, high--) {
        struct cycle_link link = links->items[low];
        links->items[low] = links->items[high];
        links->items[high] = link;
    }
    return search.cycles;
}
