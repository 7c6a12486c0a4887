/* The table of mappings against an array of pages. Nothing is really mapped. */
#include "resources/mapping_table.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 600, STEPS = 20000 };

static const uintptr_t first_page = (uintptr_t)1 << 40;
static uintptr_t base_of_page[PAGES]; /* zero if it is not mapped */

static void *address_of(size_t page)
{
    return (void *)(first_page + page * PAGE);
}

static void set_pages(size_t first, size_t count, uintptr_t base)
{
    for (size_t page = first; page < first + count; page++)
        base_of_page[page] = base;
}

static void compare(void *arena)
{
    struct mapped_pieces pieces = { .arena = arena };
    uintptr_t listed[PAGES] = { 0 }, end = 0;
    bool is_ordered = mapping_table_list(&pieces);
    vector_each(piece, &pieces) {
        is_ordered &= piece->range.start >= end;
        end = piece->range.end;
        for (uintptr_t at = piece->range.start; at < end; at += PAGE)
            listed[(at - first_page) / PAGE] = piece->base;
    }
    cr_assert(is_ordered && memcmp(listed, base_of_page, sizeof listed) == 0);
}

Test(mapping_table, follows_maps_remaps_and_partial_unmaps)
{
    enum { LONGEST = 12 };
    unsigned seed = 1;
    for (int step = 0; step < STEPS; step++) {
        size_t page = (size_t)rand_r(&seed) % (PAGES - LONGEST);
        size_t count = 1 + (size_t)rand_r(&seed) % LONGEST;
        size_t other = (size_t)rand_r(&seed) % (PAGES - LONGEST);
        void *start = address_of(page);
        if (step % 3 == 0) {
            mapping_note_map(start, NULL, count * PAGE - 1, PROT_READ, 0, ORIGIN(RECORD_MMAP));
            set_pages(page, count, (uintptr_t)start);
        } else if (step % 3 == 1 || other == page) {
            mapping_note_unmap(start, count * PAGE);
            set_pages(page, count, 0);
        } else {
            struct remapping before = mapping_before_remap(start, PAGE);
            mapping_note_remap(address_of(other), &before, count * PAGE, 0, ORIGIN(RECORD_MREMAP));
            set_pages(page, 1, 0);
            set_pages(other, count, (uintptr_t)address_of(other));
        }
        struct arena arena = { 0 };
        if (step % 50 == 0)
            cr_assert(arena_try(compare, &arena));
        arena_release(&arena);
    }
}
