#include "leak/holders.h"

#include "backtrace/modules.h"
#include "world/glibc.h"

#include <sys/mman.h>

struct naming {
    const struct roots *roots;
    struct holders holders;
    /* For each mapping, the parts of it that have a name. */
    struct holders *regions;
};

static void add_region(struct naming *naming, struct range range, enum record_holder kind,
                       uint32_t id)
{
    const struct mappings *mappings = &naming->roots->at_stop;
    const struct mapping *last = mappings_find(mappings, range.end - 1);
    for (size_t i = last ? (size_t)(last - mappings->items) + 1 : 0;
         i-- > 0 && mappings->items[i].range.end > range.start;) {
        naming->regions[i].arena = naming->roots->arena;
        vector_push(&naming->regions[i],
                    (struct holder){ range_intersection(range, mappings->items[i].range), kind, id,
                                     false });
    }
}

static void add_thread(struct naming *naming, const struct thread *thread)
{
    const struct mapping *main =
        mappings_find(&naming->roots->at_stop, glibc_layout.main_stack_end);
    struct range stack = thread->pointer == glibc_layout.main_thread && main
                             ? main->range
                             : glibc_thread_stack(thread->pointer);
    add_region(naming, glibc_thread_storage(thread->pointer), RECORD_IN_THREAD_LOCAL, thread->tid);
    add_region(naming, stack, RECORD_IN_STACK, thread->tid);
}

/* Cuts a root where its regions begin and end. Of two that overlap, the earlier counts. */
static void add_memory(struct naming *naming, struct range rest)
{
    const struct mappings *mappings = &naming->roots->at_stop;
    const struct mapping *mapping = mappings_find(mappings, rest.start);
    const struct holders *regions =
        mapping ? &naming->regions[mapping - mappings->items] : &(struct holders){ 0 };
    while (rest.start < rest.end) {
        struct holder piece = { rest, RECORD_IN_MAPPING, 0, false };
        vector_each(region, regions) {
            if (range_holds(region->range, rest.start)) {
                piece = (struct holder){ range_intersection(piece.range, region->range),
                                         region->kind, region->id, false };
                break;
            }
            if (range_holds(piece.range, region->range.start))
                piece.range.end = region->range.start;
        }
        vector_push(&naming->holders, piece);
        rest.start = piece.range.end;
    }
}

/* Without the page map, the roots hold only copies of initialised data, which have no address. */
static void add_copied_globals(struct naming *naming)
{
    const struct mappings *mappings = &naming->roots->at_stop;
    vector_each(mapping, mappings) {
        if (!mapping->has_file || mapping->shared || !mapping->written ||
            !(mapping->protection & PROT_READ) ||
            range_holds(glibc_layout.own_data, mapping->range.end - 1))
            continue;
        vector_each(region, &naming->regions[mapping - mappings->items])
            if (region->kind == RECORD_IN_GLOBAL)
                vector_push(&naming->holders, *region);
    }
}

static enum record_holder kind_of_root(enum root_kind kind)
{
    switch (kind) {
    case ROOT_MEMORY:
        break;
    case ROOT_REGISTERS:
        return RECORD_IN_REGISTERS;
    case ROOT_SIGNAL_STACK:
        return RECORD_IN_SIGNAL_STACK;
    case ROOT_DECLARED:
        return RECORD_IN_DECLARED;
    case ROOT_SHARED:
        return RECORD_IN_SHARED_MEMORY;
    case ROOT_EPOLL:
        return RECORD_IN_EPOLL;
    case ROOT_CHANNEL:
        return RECORD_IN_CHANNEL;
    case ROOT_TIMER:
        return RECORD_IN_TIMER;
    case ROOT_QUEUE:
        return RECORD_IN_QUEUE;
    }
    return RECORD_IN_MAPPING;
}

struct holders holders_of_roots(const struct roots *roots)
{
    struct naming naming = { roots,
                             { .arena = roots->arena },
                             ARENA_ARRAY(roots->arena, struct holders, roots->at_stop.count) };
    vector_each(stopped, &roots->world->threads)
        add_thread(&naming, stopped->thread);
    /* The latest first, since it may lie where one that was closed did. */
    for (uint32_t i = modules_count(); i-- > 0;)
        add_region(&naming, (struct range){ modules_get(i)->start, modules_get(i)->end },
                   RECORD_IN_GLOBAL, i);

    bool copied = roots->pagemap.source != PAGEMAP_EXACT;
    if (copied)
        add_copied_globals(&naming);
    vector_each(root, &roots->list) {
        if (root->kind == ROOT_MEMORY)
            add_memory(&naming, root->range);
        else
            vector_push(&naming.holders,
                        (struct holder){ root->range, kind_of_root(root->kind), root->id,
                                         copied && root->kind == ROOT_SHARED });
    }
    return naming.holders;
}

enum holder_rank holder_rank(const struct holder *holder)
{
    if (holder->kind == RECORD_IN_GLOBAL)
        return HOLDER_GLOBAL;
    return holder->kind == RECORD_IN_STACK || holder->kind == RECORD_IN_REGISTERS ? HOLDER_PASSING
                                                                                  : HOLDER_LASTING;
}

struct record_link holder_link(const struct holder *holder, uintptr_t at)
{
    struct record_link link = { .holder = holder->kind, .id = holder->id, .times = 1 };
    if (holder->kind == RECORD_IN_GLOBAL)
        link.offset = at - modules_get(holder->id)->load_bias;
    if (holder->kind != RECORD_IN_REGISTERS && !os_window_overlaps(at, 1))
        link.address = at;
    return link;
}

struct record_link block_link(struct block block, size_t offset)
{
    block_tag tag = block_read_tag(block);
    return (struct record_link){ .holder = RECORD_IN_BLOCK,
                                 .id = stack_of_tag(tag),
                                 .address = block.start,
                                 .size = size_of_block(block, tag),
                                 .offset = offset,
                                 .times = 1 };
}
