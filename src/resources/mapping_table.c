/* A treap under one lock. A stop can land in the middle of a change, so the list is made from the
 * nodes' storage and not their links. */
#include "resources/mapping_table.h"

#include "base/after_fork.h"
#include "base/map.h"
#include "heap/space.h"
#include "os/clock.h"
#include "os/cpu.h"
#include "os/task.h"
#include "roots/queues.h"
#include "world/thread.h"

#include <sys/mman.h>

struct node {
    struct mapped_piece piece; /* its range ends at zero while the node is spare */
    struct node *below[2];     /* the first also links the spare nodes */
};

enum { SLAB_NODES = 1023, MOST_POSTPONED = 256 };

struct slab {
    struct slab *next;
    size_t used;
    struct node nodes[SLAB_NODES];
};

static struct table {
    _Atomic uintptr_t holder; /* a thread pointer */
    struct node *root, *spare;
    struct slab *_Atomic slabs;
    uint64_t serial;
    /* Ranges to forget, from callers that could not have the lock. */
    _Atomic uint32_t postponed_count;
    _Atomic bool given_up;
    struct postponed {
        _Atomic uintptr_t start, end; /* `end` claims it, and `start` completes it */
    } postponed[MOST_POSTPONED];
} table;

static uint64_t priority_of(const struct node *node)
{
    return hash_add((uintptr_t)node, 0);
}

static struct node *new_node(void)
{
    struct node *node = table.spare;
    if (node) {
        table.spare = node->below[0];
        return node;
    }
    struct slab *slab = table.slabs;
    if (!slab || slab->used == SLAB_NODES) {
        if (!(slab = os_map_private(sizeof *slab)))
            return NULL;
        slab->next = table.slabs;
        table.slabs = slab;
    }
    return &slab->nodes[slab->used++];
}

/* Its range must be clear. */
static void insert(struct mapped_piece piece)
{
    struct node *node = new_node(), **link = &table.root;
    if (!node) {
        table.given_up = true;
        return;
    }
    struct range range = piece.range;
    if (!piece.is_exempt && !piece.is_reserved)
        queues_also_seek((struct range){ piece.base, range.end });
    piece.range.end = 0;
    node->piece = piece;
    atomic_signal_fence(memory_order_seq_cst);
    node->piece.range.end = range.end;

    while (*link && priority_of(*link) > priority_of(node))
        link = &(*link)->below[range.start > (*link)->piece.range.start];
    struct node *rest = *link, **sides[2] = { &node->below[0], &node->below[1] };
    while (rest) {
        bool is_higher = rest->piece.range.start > range.start;
        *sides[is_higher] = rest;
        sides[is_higher] = &rest->below[!is_higher];
        rest = *sides[is_higher];
    }
    *sides[0] = *sides[1] = NULL;
    *link = node;
}

static void remove_at(struct node **link)
{
    struct node *node = *link, *sides[2] = { node->below[0], node->below[1] };
    node->piece.range.end = 0;
    while (sides[0] && sides[1]) {
        bool higher_wins = priority_of(sides[1]) > priority_of(sides[0]);
        *link = sides[higher_wins];
        link = &sides[higher_wins]->below[!higher_wins];
        sides[higher_wins] = *link;
    }
    *link = sides[0] ? sides[0] : sides[1];
    node->below[0] = table.spare;
    table.spare = node;
}

/* The link to the lowest piece that overlaps the range, or NULL. */
static struct node **first_in(struct range range)
{
    struct node **found = NULL;
    for (struct node **link = &table.root; *link;) {
        bool is_before = (*link)->piece.range.end <= range.start;
        found = is_before ? found : link;
        link = &(*link)->below[is_before];
    }
    return found && (*found)->piece.range.start < range.end ? found : NULL;
}

static void forget(struct range range, uint64_t last_serial)
{
    for (struct node **link; range.start < range.end && (link = first_in(range));) {
        struct mapped_piece *piece = &(*link)->piece, tail = *piece;
        bool keeps_head = piece->range.start<range.start, keeps_tail = piece->range.end> range.end;
        uintptr_t hole = range.start;
        range.start = piece->range.end;
        if (piece->serial > last_serial)
            continue;
        if (keeps_head) {
            piece->range.end = hole;
            piece->ends_on_page = true;
            tail.range.start = range.end;
            if (keeps_tail)
                insert(tail);
        } else if (keeps_tail) {
            piece->range.start = range.end;
        } else {
            remove_at(link);
        }
    }
}

static void postpone(struct range range)
{
    table.postponed_count++;
    for (struct postponed *slot = table.postponed; slot < table.postponed + MOST_POSTPONED;
         slot++) {
        if (atomic_compare_exchange_strong(&slot->end, &(uintptr_t){ 0 }, range.end)) {
            slot->start = range.start | 1;
            return;
        }
    }
    table.given_up = true;
}

static struct range postponed_range(const struct postponed *slot)
{
    uintptr_t start = slot->start;
    return start ? (struct range){ start - 1, slot->end } : (struct range){ 0 };
}

static __attribute__((cold)) void catch_up(void)
{
    for (struct postponed *slot = table.postponed; slot < table.postponed + MOST_POSTPONED;
         slot++) {
        struct range range = postponed_range(slot);
        if (!range.end)
            continue;
        forget(range, UINT64_MAX);
        slot->start = 0;
        slot->end = 0;
        table.postponed_count--;
    }
}

/* The holder may be this thread, under a signal handler; or suspended until the caller is done; or
 * gone by a longjmp. */
static bool lock_table(void)
{
    enum { SPINS = 200, NAPS = 200 };
    uintptr_t self = os_thread_pointer();
    for (int tries = 0; tries < SPINS + NAPS && !table.given_up; tries++) {
        uintptr_t holder = 0;
        if (atomic_compare_exchange_strong(&table.holder, &holder, self)) {
            if (table.postponed_count)
                catch_up();
            return true;
        }
        if (holder == self)
            break;
        if (tries >= SPINS)
            os_sleep(OS_MILLISECOND / 10);
    }
    return false;
}

static void unlock_table(void)
{
    atomic_store_explicit(&table.holder, 0, memory_order_release);
}

static struct range pages_of(const void *start, size_t size)
{
    return (struct range){ (uintptr_t)start, (uintptr_t)start + align_up(size, OS_PAGE_SIZE) };
}

/* A piece without a serial gets the next. Pages of a block stay the heap's, whatever is on them. */
static void put(struct mapped_piece piece)
{
    if (!lock_table()) {
        postpone(piece.range);
        return;
    }
    forget(piece.range, UINT64_MAX);
    piece.serial = piece.serial ? piece.serial : ++table.serial;
    if (!heap_holds(piece.range.start))
        insert(piece);
    unlock_table();
}

static void take_out(struct range range, uint64_t last_serial)
{
    if (range.start >= range.end)
        return;
    if (!lock_table()) {
        postpone(range);
        return;
    }
    forget(range, last_serial);
    unlock_table();
}

void *mapping_note_map(void *result, const void *wanted, size_t size, int protection, int flags,
                       struct origin origin)
{
    if (result == MAP_FAILED || !origins_are_wanted())
        return result;
    stack_id stack = origin_stack(origin);
    bool is_ignored = thread_storage_shared || (current_thread && current_thread->ignore_depth > 0);
    put((struct mapped_piece){
        .range = pages_of(result, size),
        .base = (uintptr_t)result,
        .stack = stack,
        .is_anonymous = flags & MAP_ANONYMOUS,
        .is_shared = flags & MAP_SHARED,
        .is_reserved = flags & MAP_NORESERVE,
        .is_exempt = align_down((uintptr_t)wanted, OS_PAGE_SIZE) == (uintptr_t)result ||
                     flags & (MAP_32BIT | MAP_GROWSDOWN) || protection & PROT_EXEC || is_ignored,
        .ends_on_page = size % OS_PAGE_SIZE == 0,
    });
    return result;
}

void mapping_note_label(const void *start, uint64_t label)
{
    if (!lock_table())
        return;
    struct node **link = first_in(pages_of(start, 1));
    if (link)
        (*link)->piece.label = label;
    unlock_table();
}

void mapping_note_unmap(const void *start, size_t size)
{
    if ((uintptr_t)start % OS_PAGE_SIZE == 0 && origins_are_wanted())
        take_out(pages_of(start, size), UINT64_MAX);
}

struct remapping mapping_before_remap(const void *start, size_t size)
{
    struct remapping before = { pages_of(start, size), .last_serial = UINT64_MAX };
    if (origins_are_wanted() && lock_table()) {
        struct node **link = first_in(pages_of(start, 1));
        if (link)
            before.piece = (*link)->piece;
        before.last_serial = table.serial;
        unlock_table();
    }
    return before;
}

void *mapping_note_remap(void *result, const struct remapping *before, size_t size, int flags,
                         struct origin origin)
{
    if (result == MAP_FAILED || !origins_are_wanted())
        return result;
    /* Another thread may already have mapped the addresses that were vacated. */
    if (!(flags & MREMAP_DONTUNMAP))
        take_out(before->old, before->last_serial);
    struct mapped_piece piece = before->piece;
    if (!piece.range.end)
        piece = (struct mapped_piece){ .stack = origin_stack(origin), .is_exempt = true };
    if ((uintptr_t)result != before->old.start || !piece.serial) {
        piece.base = (uintptr_t)result;
        piece.serial = 0;
    }
    piece.range = pages_of(result, size);
    piece.is_exempt |= (flags & MREMAP_FIXED) != 0;
    piece.ends_on_page = size % OS_PAGE_SIZE == 0;
    put(piece);
    return result;
}

bool mapping_table_list(struct mapped_pieces *pieces)
{
    struct ranges order = { .arena = pieces->arena }, stale = { .arena = pieces->arena };
    struct map node_at = { .arena = pieces->arena };
    if (table.given_up)
        return false;
    for (size_t i = 0; table.postponed_count && i < MOST_POSTPONED; i++)
        if (table.postponed[i].start)
            vector_push(&stale, postponed_range(&table.postponed[i]));
    ranges_normalize(&stale);
    for (const struct slab *slab = table.slabs; slab; slab = slab->next) {
        for (const struct node *node = slab->nodes; node < slab->nodes + slab->used; node++) {
            struct range range = node->piece.range;
            if (range.start >= range.end || node->piece.stack < depot_first_own_id() ||
                ranges_overlap(&stale, range))
                continue;
            /* First bytes never touch, so they are sorted and not joined. */
            vector_push(&order, (struct range){ range.start, range.start + 1 });
            map_set(&node_at, range.start, (uintptr_t)node);
        }
    }
    ranges_normalize(&order);
    vector_each(first, &order) {
        const struct node *node = (const struct node *)map_get(&node_at, first->start);
        ASSERT(node);
        vector_push(pieces, node->piece);
    }
    return true;
}

/* A handler that forks returns to the change that it interrupted. */
AFTER_FORK(forget_mappings)
{
    if (table.holder == os_thread_pointer() || (!table.slabs && !table.holder))
        return;
    table.root = table.spare = NULL;
    table.slabs = NULL;
    table.holder = 0;
}
