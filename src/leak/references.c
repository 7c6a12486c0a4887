#include "leak/references.h"

#include "base/map.h"
#include "heap/pointers.h"
#include "world/glibc.h"

enum { SKIP_UNTOUCHED_FROM = 256 << 10 };

typedef void pointer_visitor(void *argument, uintptr_t address, uintptr_t at, bool plain);

static inline __attribute__((always_inline)) void
each_pointer_in(struct block block, struct pagemap *pagemap, pointer_visitor *visit, void *argument)
{
    for (struct range rest = block_contents(block), part; rest.start < rest.end;
         rest.start = part.end) {
        part = range_size(rest) < SKIP_UNTOUCHED_FROM ? rest : pagemap_first_written(pagemap, rest);
        heap_each_pointer(part, visit, argument);
    }
}

/* The start of the block in use that a plain pointer leads to, or 0. */
static uintptr_t target_of(uintptr_t address, bool plain)
{
    struct block block;
    if (!plain || !block_find_in_use(address, &block))
        return 0;
    block_tag tag = block_read_tag(block);
    return !tag_is_intact(tag) || offset_is_inside(block, tag, address - block.start) ? block.start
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
        each_pointer_in(block, &count->roots->pagemap, count_pointer, count);
}

/* A thread's static TLS lies between its stack and its thread pointer. */
static struct range stack_of(const struct roots *roots, const struct thread *thread)
{
    if (thread->pointer != glibc_layout.main_thread)
        return (struct range){ glibc_thread_stack(thread->pointer).start,
                               thread->pointer - glibc_layout.own_tls_distance };
    const struct mapping *mapping = mappings_find(&roots->at_stop, glibc_layout.main_stack_end);
    return mapping ? mapping->range : (struct range){ 0 };
}

size_t references_count(struct roots *roots, uintptr_t start)
{
    struct count count = { .roots = roots };
    struct ranges stacks = { .arena = roots->arena }, rest = stacks;
    if (!block_find_in_use(start, &count.target))
        return 0;
    vector_each(stopped, &roots->world->threads)
        vector_push(&stacks, stack_of(roots, stopped->thread));
    ranges_normalize(&stacks);
    vector_each(root, &roots->list)
        if (root->kind != ROOT_REGISTERS && root->kind != ROOT_SIGNAL_STACK)
            ranges_add_difference(&rest, root->range, &stacks);
    vector_each(range, &rest)
        heap_each_pointer(*range, count_pointer, &count);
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
            each_pointer_in(block, &roots->pagemap, follow, &search);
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
