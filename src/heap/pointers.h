/* Picks out the words that could point into the heap, and says which blocks they lead to. Every
 * heap address has the same sixth byte, so one vector comparison finds them at any alignment and
 * under any tag. Context: anywhere. */
#ifndef BILGE_HEAP_POINTERS_H
#define BILGE_HEAP_POINTERS_H

#include "base/range.h"
#include "heap/block.h"
#include "os/pagemap.h"

#include <emmintrin.h>

enum { SIGNATURE_BYTE = 5, SIGNATURE_LINE = 64, ADDRESS_BITS = 47 };

/* One bit for each byte of an aligned line that is the signature. A tag may start at bit 47. */
static inline uint64_t signature_bytes(uintptr_t line)
{
    uint64_t found = 0;
#pragma GCC unroll 4
    for (unsigned part = 0; part < SIGNATURE_LINE; part += sizeof(__m128i)) {
        __m128i bytes = _mm_load_si128((const __m128i *)(line + part));
        __m128i same = _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8(0x7f)),
                                      _mm_set1_epi8(HEAP_SIGNATURE));
        found |= (uint64_t)(uint32_t)_mm_movemask_epi8(same) << part;
    }
    return found;
}

/* Calls `visit` with each such word that lies wholly in the range, less its tag, and says whether
 * it is plain: aligned and untagged. Reads to the ends of the range's cache lines. */
static inline __attribute__((always_inline)) void
heap_each_pointer(struct range range,
                  void (*visit)(void *argument, uintptr_t address, uintptr_t at, bool plain),
                  void *argument)
{
    if (range.end < range.start + sizeof(uintptr_t))
        return;
    uintptr_t first = range.start + SIGNATURE_BYTE;
    uintptr_t last = range.end - sizeof(uintptr_t) + SIGNATURE_BYTE;
    uintptr_t heap_start = heap_space.start, heap_size = heap_space.size;
    uint64_t wanted = UINT64_MAX << first % SIGNATURE_LINE;
    for (uintptr_t line = align_down(first, SIGNATURE_LINE); line <= last; line += SIGNATURE_LINE) {
        if (last - line < SIGNATURE_LINE)
            wanted &= UINT64_MAX >> (SIGNATURE_LINE - 1 - (last - line));
        for (uint64_t found = signature_bytes(line) & wanted; found; found &= found - 1) {
            uintptr_t at = line + (unsigned)__builtin_ctzll(found) - SIGNATURE_BYTE, word;
            memcpy(&word, (const void *)at, sizeof word);
            bool aligned = at % sizeof word == 0;
            uintptr_t address = aligned ? word & (((uintptr_t)1 << ADDRESS_BITS) - 1) : word;
            if (address - heap_start < heap_size)
                visit(argument, address, at, aligned && address == word);
        }
        wanted = UINT64_MAX;
    }
}

static inline struct range block_contents(struct block block)
{
    return (struct range){ block.start, block.start + block_usable(block) };
}

/* The pages that would fault or hang if they were read, normalized; empty outside an examination.
 * No tag lies on one, so this concerns only what reads a block's contents. See roots/unreadable.c.
 */
extern struct ranges unreadable_pages __attribute__((visibility("hidden")));

static inline bool is_wholly_readable(struct range range)
{
    return __builtin_expect(unreadable_pages.count == 0, 1) ||
           !ranges_overlap(&unreadable_pages, range);
}

/* The first part of a block's contents that can be read and may have been written. `pagemap` may be
 * NULL. */
static inline struct range first_part_to_scan(struct pagemap *pagemap, struct range rest)
{
    enum { SKIP_UNTOUCHED_FROM = 256 << 10 };
    if (!is_wholly_readable(rest))
        rest = ranges_first_gap(&unreadable_pages, rest);
    if (!pagemap || range_size(rest) < SKIP_UNTOUCHED_FROM)
        return rest;
    size_t chunk = chunk_of(rest.start);
    rest = range_intersection(rest, chunk_range(chunk));
    /* On file, a page that is absent has contents all the same. */
    return chunk_is(chunk, CHUNK_ON_FILE) ? rest : pagemap_first_written(pagemap, rest);
}

static inline __attribute__((always_inline)) void
block_each_pointer(struct block block, struct pagemap *pagemap,
                   void (*visit)(void *argument, uintptr_t address, uintptr_t at, bool plain),
                   void *argument)
{
    for (struct range rest = block_contents(block); rest.start < rest.end;) {
        struct range part = first_part_to_scan(pagemap, rest);
        heap_each_pointer(part, visit, argument);
        rest.start = part.end;
    }
}

static inline size_t size_of_block(struct block block, block_tag tag)
{
    return tag_is_intact(tag) ? block_requested(block, tag) : block_usable(block);
}

/* The strict reading: whether a plain pointer into a block's place reaches the block. */
static inline bool block_takes_pointer(struct block block, block_tag tag, uintptr_t pointer)
{
    return pointer == block.start || pointer - block.start < size_of_block(block, tag);
}

/* The generous reading: visits the start of each place that a pointer is in, is just past the end
 * of, or is up to a word before. */
static inline void heap_each_place_near(uintptr_t pointer,
                                        void (*visit)(void *argument, uintptr_t start),
                                        void *argument)
{
    struct block block;
    if (block_find(pointer, &block) && pointer - block.start <= block_usable(block))
        visit(argument, block.start);
    uintptr_t ahead = pointer + sizeof(uintptr_t);
    if (heap_holds(ahead) && block_find(ahead, &block) && block.start > pointer)
        visit(argument, block.start);
}

#endif
