#include "mark/marker.h"

#include "base/assert.h"
#include "mark/doubts.h"

enum {
    /* Blocks wait this many turns between their prefetch and their scan. */
    QUEUE_LENGTH = 32,
    /* Long ranges are scanned in pieces, so that the pointers found stay few and in the cache. */
    PIECE = 4096,
};

struct queued {
    struct block block;
    uintptr_t pointer;
};

void marker_init(struct marker *marker, struct arena *arena, struct pagemap *pagemap)
{
    *marker = (struct marker){
        .colours = arena_allocate(arena, heap_space.size / SMALLEST_SLOT / 4),
        .pagemap = pagemap,
        .pointers.arena = arena,
        .doubtful.arena = arena,
        .deep.arena = arena,
        .unscanned.arena = arena,
        .zombies.arena = arena,
        .written_off.arena = arena,
    };
}

void marker_add_range(struct marker *marker, struct range range)
{
    vector_push(&marker->unscanned, range);
}

void marker_add_block(struct marker *marker, uintptr_t start)
{
    vector_push(&marker->pointers, start);
}

static inline void found_pointer(void *argument, uintptr_t address, uintptr_t at, bool plain)
{
    struct marker *marker = argument;
    if (__builtin_expect(plain, 1))
        vector_push(&marker->pointers, address);
    else if (marker->roots_for_report && doubts_is_deep(address))
        vector_push(&marker->deep, (struct deep_word){ address, at });
    else
        vector_push(&marker->doubtful, address);
}

static void scan_piece(struct marker *marker)
{
    struct range *rest = &vector_last(&marker->unscanned), piece = *rest;
    if (range_size(piece) > PIECE) {
        piece.end = piece.start + PIECE;
        rest->start = piece.end - (sizeof(uintptr_t) - 1);
    } else {
        marker->unscanned.count--;
    }
    heap_each_pointer(piece, found_pointer, marker);
}

void marker_add_contents(struct marker *marker, struct block block)
{
    for (struct range rest = block_contents(block); rest.start < rest.end;) {
        struct range part = first_part_to_scan(marker->pagemap, rest);
        marker_add_range(marker, part);
        rest.start = part.end;
    }
}

static bool enters_freed(struct marker *marker, struct block block, block_tag tag)
{
    if (tag_has_state(tag, BLOCK_ZOMBIE) && !marker->enters_zombies)
        vector_push(&marker->zombies, block.start);
    return tag_has_state(tag, BLOCK_ZOMBIE) && marker->enters_zombies;
}

static inline void visit_queued(struct marker *marker, const struct queued *item,
                                enum colour colour, stack_id first_own)
{
    struct block block = item->block;
    size_t index = (block.start - heap_space.start) / SMALLEST_SLOT;
    if (marker_colour(marker, block.start) != COLOUR_NONE)
        return;
    block_tag tag = block_read_tag(block);
    /* A block whose tag is damaged is taken to be in use. */
    if (__builtin_expect(tag_is_intact(tag), 1)) {
        if (tag_says_freed(tag) && !enters_freed(marker, block, tag))
            return;
        if (!block_takes_pointer(block, tag, item->pointer)) {
            vector_push(&marker->doubtful, item->pointer);
            return;
        }
        if (__builtin_expect(tag_has_state(tag, BLOCK_LOST), 0) && colour != COLOUR_KEPT)
            vector_push(&marker->written_off, block.start);
        if (!tag_is_inherited(tag, first_own) && !tag_says_freed(tag)) {
            marker->marked.blocks++;
            marker->marked.bytes += block_requested(block, tag);
        }
    }
    marker->colours[index / 4] |= (uint8_t)(colour << index % 4 * 2);
    if (block.size <= PIECE && is_wholly_readable(block_contents(block)))
        heap_each_pointer(block_contents(block), found_pointer, marker);
    else
        marker_add_contents(marker, block);
}

static inline bool prepare(struct marker *marker, uintptr_t pointer, struct queued *item)
{
    if (!block_find(pointer, &item->block) ||
        pointer - item->block.start >= block_usable(item->block)) {
        vector_push(&marker->doubtful, pointer);
        return false;
    }
    item->pointer = pointer;
    __builtin_prefetch(
        &marker->colours[(item->block.start - heap_space.start) / SMALLEST_SLOT / 4]);
    block_prefetch(item->block);
    return true;
}

static void follow_pointers(struct marker *marker, enum colour colour)
{
    struct queued queue[QUEUE_LENGTH];
    stack_id first_own = depot_first_own_id();
    for (size_t head = 0, tail = 0;;) {
        while (tail - head < QUEUE_LENGTH) {
            if (marker->pointers.count > 0)
                tail += prepare(marker, marker->pointers.items[--marker->pointers.count],
                                &queue[tail % QUEUE_LENGTH]);
            else if (marker->unscanned.count > 0)
                scan_piece(marker);
            else
                break;
        }
        if (head == tail)
            return;
        visit_queued(marker, &queue[head++ % QUEUE_LENGTH], colour, first_own);
    }
}

struct near_search {
    struct marker *marker;
    uintptr_t pointer;
};

static void add_near_block(void *argument, uintptr_t start)
{
    const struct near_search *search = argument;
    if (!search->marker->roots_for_report || !doubts_is_in_unknown_slack(search->pointer, start))
        marker_add_block(search->marker, start);
}

void marker_run(struct marker *marker, enum colour colour)
{
    follow_pointers(marker, colour);
    while (colour != COLOUR_REACHABLE && marker->doubtful.count + marker->deep.count > 0) {
        vector_each(word, &marker->deep)
            if (!doubts_is_number(marker, *word))
                vector_push(&marker->doubtful, word->pointer);
        marker->deep.count = 0;
        vector_each(pointer, &marker->doubtful)
            heap_each_place_near(*pointer, add_near_block,
                                 &(struct near_search){ marker, *pointer });
        marker->doubtful.count = 0;
        follow_pointers(marker, colour);
    }
}

/* Tags wait in a queue too, since most of those that the marker has not read are in no cache. */
struct sifting {
    const struct marker *marker;
    void (*visit)(struct block block, block_tag tag, void *argument);
    void *argument;
    size_t count;
    struct block queue[QUEUE_LENGTH];
};

static inline void sift(const struct sifting *sifting, size_t position)
{
    struct block block = sifting->queue[position % QUEUE_LENGTH];
    block_tag tag = block_read_tag(block);
    if (!(tag_has_state(tag, BLOCK_FREED) || tag_has_state(tag, BLOCK_LOST)) || !tag_is_intact(tag))
        sifting->visit(block, tag, sifting->argument);
}

static inline void queue_if_unmarked(struct block block, void *argument)
{
    struct sifting *sifting = argument;
    if (marker_colour(sifting->marker, block.start) != COLOUR_NONE)
        return;
    __builtin_prefetch((const void *)block.tag);
    if (sifting->count >= QUEUE_LENGTH)
        sift(sifting, sifting->count);
    sifting->queue[sifting->count++ % QUEUE_LENGTH] = block;
}

void marker_each_unmarked(const struct marker *marker,
                          void (*visit)(struct block block, block_tag tag, void *argument),
                          void *argument)
{
    struct sifting sifting = { marker, visit, argument, .count = 0 };
    heap_each_place(queue_if_unmarked, &sifting);
    size_t first = sifting.count > QUEUE_LENGTH ? sifting.count - QUEUE_LENGTH : 0;
    for (size_t position = first; position < sifting.count; position++)
        sift(&sifting, position);
}

void marker_check_range(const struct marker *marker, struct range range)
{
    for (uintptr_t at = align_up(range.start, sizeof at); at + sizeof at <= range.end;
         at += sizeof at) {
        uintptr_t word = *(const uintptr_t *)at;
        struct block block;
        ASSERT(!block_find_in_use(word, &block) ||
               !block_takes_pointer(block, block_read_tag(block), word) ||
               marker_colour(marker, block.start) != COLOUR_NONE);
    }
}

void marker_check_block(struct block block, void *argument)
{
    const struct marker *marker = argument;
    if (marker_colour(marker, block.start) == COLOUR_NONE || tag_is_freed(block_read_tag(block)))
        return;
    for (struct range rest = block_contents(block); rest.start < rest.end;) {
        struct range part = first_part_to_scan(marker->pagemap, rest);
        marker_check_range(marker, part);
        rest.start = part.end;
    }
}
