#include "reclaim/generations.h"

#include <sys/mman.h>

enum {
    /* A block is seen once in this many collections, well within the range of its age. */
    SLICES = 1 << (TAG_BIRTH_BITS - 3),
    OLD = SLICES,
    TOO_OLD = 2 * SLICES,
    STRIPE = 64 << 10,
};

static bool is_writable(const struct mappings *mappings, uintptr_t address)
{
    const struct mapping *mapping = mappings_find(mappings, address);
    return mapping && mapping->protection & PROT_WRITE && !mapping->userfault &&
           readable_around(address).size;
}

void generations_refresh(const struct mappings *mappings,
                         void (*retagged)(struct found_block found, block_tag tag))
{
    uint32_t now = heap_space.collection;
    if (now < TOO_OLD)
        return;
    for (size_t stripe = now % SLICES * (size_t)STRIPE; stripe < heap_space.size;
         stripe += (size_t)SLICES * STRIPE) {
        uintptr_t at = heap_space.start + stripe, end = at + STRIPE, page = 0;
        bool writable = false;
        for (struct block block; at < end;) {
            /* The age of what is on disk is not worth a read. */
            if (chunk_is(chunk_of(at), CHUNK_ON_FILE) || !block_find(at, &block) ||
                chunk_is(chunk_of(block.start + block.size - 1), CHUNK_ON_FILE)) {
                at = align_down(at, OS_PAGE_SIZE) + OS_PAGE_SIZE;
                continue;
            }
            at = block.start + block.size;
            if (align_down((uintptr_t)block.tag, OS_PAGE_SIZE) != page) {
                page = align_down((uintptr_t)block.tag, OS_PAGE_SIZE);
                writable = is_writable(mappings, page);
            }
            block_tag tag = writable ? block_read_tag(block) : 0;
            if (!tag_is_intact(tag) || tag_is_freed(tag) || tag_age(tag, now) < TOO_OLD)
                continue;
            block_write_tag(block, tag_with_birth(tag, now - OLD));
            retagged((struct found_block){ block.start, tag }, block_read_tag(block));
        }
    }
}
