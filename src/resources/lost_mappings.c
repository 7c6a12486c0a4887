#include "resources/lost_mappings.h"

#include "backtrace/modules.h"
#include "base/pointers_into.h"
#include "os/symbols.h"
#include "world/glibc.h"

#include <sys/mman.h>

/* More inaccessible memory than guards would take is address space that a runtime has set aside. */
enum { RESERVATION_FROM = 1 << 20 };

struct range mappings_extent(const struct mapped_pieces *pieces)
{
    struct range extent = { UINTPTR_MAX, 0 };
    vector_each(piece, pieces) {
        if (piece->is_exempt || piece->is_reserved)
            continue;
        extent.start = piece->base < extent.start ? piece->base : extent.start;
        extent.end = piece->range.end + 1;
    }
    return extent.end ? extent : (struct range){ 0 };
}

/* Where it is not, a system call that bilge did not see has replaced the piece. */
static bool is_same_kind(const struct mapped_piece *piece, const struct mapping *actual)
{
    bool is_anonymous = !actual->has_file || mapping_is_memory_file(actual);
    return piece->is_exempt || (piece->is_shared == actual->shared &&
                                (piece->is_anonymous ? is_anonymous : actual->has_file));
}

static void add_piece(struct own_mappings *own, struct map *of_serial,
                      const struct mapped_piece *piece, const struct mapping *actual)
{
    struct range range = range_intersection(piece->range, actual->range);
    uint32_t number = (uint32_t)map_get(of_serial, piece->serial);
    if (!number) {
        vector_push(&own->list,
                    (struct own_mapping){ piece->stack, range.start, .label = piece->label,
                                          .is_reserved = piece->is_reserved });
        map_set(of_serial, piece->serial, number = (uint32_t)own->list.count);
        if (piece->base != range.start)
            map_set(&own->at_base, piece->base, number);
    }
    struct own_mapping *mapping = &own->list.items[number - 1];
    mapping->size += range_size(range);
    mapping->inaccessible += actual->protection == PROT_NONE ? range_size(range) : 0;
    mapping->is_held |= piece->is_exempt || piece->is_reserved || actual->protection & PROT_EXEC;
    vector_push(&own->pieces, (struct own_piece){ range, number - 1, piece->ends_on_page,
                                                  actual->protection != PROT_NONE });
}

void mappings_confirm(struct own_mappings *own, const struct mapped_pieces *pieces,
                      struct arena *arena)
{
    *own =
        (struct own_mappings){ .list.arena = arena, .pieces.arena = arena, .at_base.arena = arena };
    struct mappings actual = { .arena = pieces->arena };
    struct map of_serial = { .arena = pieces->arena };
    if (pieces->count == 0 || !mappings_read(&actual, false))
        return;
    const struct mapping *first = actual.items, *end = first + actual.count;
    vector_each(piece, pieces) {
        while (first < end && first->range.end <= piece->range.start)
            first++;
        for (const struct mapping *at = first; at < end && at->range.start < piece->range.end; at++)
            if (is_same_kind(piece, at))
                add_piece(own, &of_serial, piece, at);
    }
    vector_each(mapping, &own->list)
        mapping->is_held |=
            mapping->inaccessible == mapping->size || mapping->inaccessible >= RESERVATION_FROM;
}

/* One mapping holds a pointer to another. */
struct reference {
    uint32_t target, next; /* `next` is a position plus one */
};

struct evidence {
    bool is_held_past_start; /* by a pointer that no mapping below could claim */
    uint32_t first_reference;
};

struct search {
    struct own_mappings *own;
    struct roots *roots;
    const struct marker *marker;
    struct range libc, loader;
    struct evidence *evidence; /* for each mapping */
    struct end_pointers {
        uint32_t count, lost_block;
    } * ends; /* for each piece */
    struct references VECTOR_OF(struct reference) references;
    struct range scanned;
    uint32_t lost_block; /* while one is scanned: its position in the census, plus one */
};

/* The position of the first piece that ends after the address. */
static size_t first_after(const struct own_pieces *pieces, uintptr_t address)
{
    size_t low = 0, high = pieces->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pieces->items[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t mapping_at(const struct own_pieces *pieces, size_t position, uintptr_t address)
{
    return position < pieces->count && range_holds(pieces->items[position].range, address)
               ? pieces->items[position].mapping
               : RECORD_NONE;
}

static bool is_glibcs_block(const struct search *search, struct block block)
{
    struct stack_trace trace = { .count = 0 };
    if (tag_is_intact(block_read_tag(block)))
        depot_get(tag_stack(block_read_tag(block)), &trace);
    if (trace.count == 0 || trace.frames[0].module == RECORD_NONE)
        return false;
    uintptr_t module = modules_get(trace.frames[0].module)->start;
    return module == search->libc.start || module == search->loader.start;
}

static bool is_in_a_thread(const struct search *search, uintptr_t at)
{
    vector_each(stopped, &search->roots->world->threads)
        if (range_holds(glibc_frame_range(stopped->thread->pointer), at) ||
            range_holds(glibc_thread_storage(stopped->thread->pointer), at))
            return true;
    return false;
}

/* glibc keeps the start of each module, locale and stack that it maps, and the kernel puts the
 * program's next mapping just below. `at` is not in a mapping of the program's. */
static bool is_glibcs_word(const struct search *search, uintptr_t address, uintptr_t at)
{
    struct block block;
    if (block_find_in_use(at, &block))
        return is_glibcs_block(search, block);
    uintptr_t thread = at - glibc_layout.stack_at;
    if (range_holds(search->libc, at) ||
        (at % sizeof at == 0 && range_holds(search->scanned, thread) &&
         *(const uintptr_t *)thread == thread))
        return true;
    for (uint32_t i = 0; i < modules_count(); i++)
        if ((uintptr_t)modules_link_map(i) == address)
            return true;
    /* What is left is the auxiliary vector, and the memory that the loader had before malloc. */
    return !modules_contain(at) && !os_window_overlaps(at, 1) && !is_in_a_thread(search, at);
}

static void note_holder(struct own_mapping *mapping, uint32_t lost_block)
{
    if (!mapping->is_held && !mapping->lost_holder)
        mapping->lost_holder = lost_block;
}

static void hold(struct search *search, uint32_t target, uint32_t source)
{
    if (source == RECORD_NONE) {
        note_holder(&search->own->list.items[target], search->lost_block);
        search->own->list.items[target].is_held = true;
        return;
    }
    uint32_t *first = &search->evidence[source].first_reference;
    if (*first && search->references.items[*first - 1].target == target)
        return;
    vector_push(&search->references, (struct reference){ target, *first });
    *first = (uint32_t)search->references.count;
}

static void weigh_pointer(void *argument, uintptr_t address, uintptr_t at)
{
    struct search *search = argument;
    const struct own_pieces *pieces = &search->own->pieces;
    size_t position = first_after(pieces, address);
    const struct own_piece *below = position > 0 ? &pieces->items[position - 1] : NULL;
    bool is_at_end = below && below->range.end == address && below->ends_on_page;
    uint32_t target = mapping_at(pieces, position, address);
    uint32_t trimmed =
        address % OS_PAGE_SIZE == 0 ? (uint32_t)map_get(&search->own->at_base, address) : 0;
    /* The loader keeps pointers into its cache long after it has unmapped that. */
    if ((target == RECORD_NONE && !is_at_end && !trimmed) || range_holds(search->loader, at))
        return;
    uint32_t source = mapping_at(pieces, first_after(pieces, at), at);
    if (target != RECORD_NONE && target != source) {
        hold(search, target, source);
        search->evidence[target].is_held_past_start |=
            address != search->own->list.items[target].start;
    }
    if (trimmed)
        hold(search, trimmed - 1, source);
    if (is_at_end && below->mapping != source &&
        (source == RECORD_NONE ? target != RECORD_NONE || !is_glibcs_word(search, address, at)
                               : source != target)) {
        search->ends[position - 1].count++;
        search->ends[position - 1].lost_block = search->lost_block;
    }
}

static void scan(struct search *search, struct range range)
{
    search->scanned = range;
    each_pointer_into(search->roots->also_sought, range, weigh_pointer, search);
}

static void scan_block(struct search *search, struct block block)
{
    for (struct range rest = block_contents(block); rest.start < rest.end;) {
        struct range part = first_part_to_scan(&search->roots->pagemap, rest);
        scan(search, part);
        rest.start = part.end;
    }
}

static void scan_unless_lost(struct block block, void *argument)
{
    struct search *search = argument;
    block_tag tag = block_read_tag(block);
    /* Reading a block that was written off would pass for the program's use of it. */
    bool is_possible = search->roots->doubt && !tag_has_state(tag, BLOCK_LOST);
    if (!tag_is_freed(tag) &&
        (is_possible || marker_colour(search->marker, block.start) != COLOUR_NONE))
        scan_block(search, block);
}

/* A stack may be held by its top alone, which is also the start of the mapping above. That one has
 * the first claim on a single such pointer, unless it is held in some other way. */
static void settle_ends(struct search *search)
{
    const struct own_pieces *pieces = &search->own->pieces;
    for (size_t i = pieces->count; i-- > 0;) {
        const struct own_piece *piece = &pieces->items[i];
        uint32_t above = mapping_at(pieces, i + 1, piece->range.end);
        uint32_t claimed = above != RECORD_NONE && !search->evidence[above].is_held_past_start;
        if (search->ends[i].count > claimed) {
            note_holder(&search->own->list.items[piece->mapping], search->ends[i].lost_block);
            search->own->list.items[piece->mapping].is_held = true;
            search->evidence[piece->mapping].is_held_past_start = true;
        }
    }
}

/* Returns whether all are held. */
static bool settle(struct search *search)
{
    struct own_mapping_list *list = &search->own->list;
    struct indexes held = { .arena = search->roots->arena };
    settle_ends(search);
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i].is_held)
            vector_push(&held, i);
    for (size_t i = 0; i < held.count && search->references.count > 0; i++) {
        for (uint32_t at = search->evidence[held.items[i]].first_reference; at;) {
            ASSERT(search->references.items && at <= search->references.count);
            struct reference reference = search->references.items[at - 1];
            note_holder(&list->items[reference.target], list->items[held.items[i]].lost_holder);
            if (!list->items[reference.target].is_held)
                vector_push(&held, reference.target);
            list->items[reference.target].is_held = true;
            at = reference.next;
        }
    }
    return held.count == list->count;
}

static void find_glibc(struct search *search)
{
    for (uint32_t i = 0; i < modules_count(); i++) {
        const struct module *module = modules_get(i);
        if (modules_link_map(i) == symbols_libc())
            search->libc = (struct range){ module->start, module->end };
        else if (modules_link_map(i) && modules_is_loader(module->start))
            search->loader = (struct range){ module->start, align_up(module->end, OS_PAGE_SIZE) };
    }
}

/* By the same rules as for any holder; but what only these hold is lost with them. */
static void find_lost_holders(struct search *search, const struct found_blocks *lost)
{
    vector_each(found, lost) {
        search->lost_block++;
        scan_block(search, found_block_place(*found));
    }
    settle(search);
    vector_each(mapping, &search->own->list)
        mapping->is_held &= !mapping->lost_holder;
}

void mappings_find_held(struct own_mappings *own, struct roots *roots, const struct census *census)
{
    struct arena *arena = roots->arena;
    struct search search = { own,
                             roots,
                             &census->marker,
                             .evidence = ARENA_ARRAY(arena, struct evidence, own->list.count),
                             .ends = ARENA_ARRAY(arena, struct end_pointers, own->pieces.count),
                             .references.arena = arena };
    if (settle(&search))
        return;
    find_glibc(&search);
    vector_each(root, &roots->list) {
        scan(&search, root->range);
        if (root->kind == ROOT_DECLARED)
            weigh_pointer(&search, root->range.start, 0);
    }
    if (settle(&search))
        return;
    heap_each_place(scan_unless_lost, &search);
    if (!settle(&search))
        find_lost_holders(&search, &census->lost);
}
