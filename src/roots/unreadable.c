/* Finds the pages that must not be read, and takes them out of every scan's way: out of the roots,
 * out of blocks' contents (heap/pointers.h), and out of the page table if they hold tags.
 *
 * The mappings show what would hang, and much that would fault. The rest, such as guard regions and
 * the end of a file, takes a probe of each page, so it is looked for only after a scan has faulted.
 */
#include "backtrace/readable.h"
#include "heap/pointers.h"
#include "roots/roots.h"

static void add_page(uintptr_t page)
{
    if (unreadable_pages.count > 0 && vector_last(&unreadable_pages).end == page)
        vector_last(&unreadable_pages).end += OS_PAGE_SIZE;
    else
        vector_push(&unreadable_pages, (struct range){ page, page + OS_PAGE_SIZE });
}

static bool is_scanned(uintptr_t page)
{
    return !heap_holds(page) || heap_page_get(page) > PAGE_DIRTY;
}

#define each_scanned_page(page, range)                                                             \
    for (uintptr_t page = align_down((range).start, OS_PAGE_SIZE); (page) < (range).end;           \
         (page) += OS_PAGE_SIZE)                                                                   \
        if (is_scanned(page))

static void add_all(struct range range)
{
    each_scanned_page(page, range)
        add_page(page);
}

/* A thread of the program supplies the absent pages, and it is stopped. They hold nothing yet. */
static void add_absent(struct roots *roots, struct range rest)
{
    if (roots->pagemap.source == PAGEMAP_UNKNOWN) {
        roots->doubt =
            "the program has memory under userfaultfd, and bilge cannot tell which pages are there";
        add_all(rest);
        return;
    }
    while (rest.start < rest.end) {
        struct range present = pagemap_first_written(&roots->pagemap, rest);
        if (present.start > rest.start)
            add_all((struct range){ rest.start, present.start });
        rest.start = present.end;
    }
}

static bool is_spilled(uintptr_t page)
{
    return heap_holds(page) && chunk_is(chunk_of(page), CHUNK_ON_FILE) &&
           !chunk_is(chunk_of(page), CHUNK_MANAGED);
}

static void screen(struct roots *roots, const struct mapping *mapping, struct range range,
                   bool probes)
{
    if (range.start >= range.end)
        return;
    /* What a shared mapping held has been copied into the roots. */
    if (!mapping || mapping->shared || mapping->device)
        add_all(range);
    else if (mapping->userfault)
        add_absent(roots, range);
    else if (probes)
        each_scanned_page(page, range)
            if (!is_spilled(page) &&
                (mapping->has_file || !pagemap_is_ordinary(&roots->pagemap, page, range.end)) &&
                !readable_around(page).size)
                add_page(page);
}

static bool is_in_large_block(uintptr_t page)
{
    return heap_holds(page) && heap_page_get(page) & PAGE_LARGE;
}

/* A dropped chunk has no entries left, but a large block may still reach into it. */
static void screen_hole(struct roots *roots, struct range hole)
{
    struct range dropped = { hole.start, hole.start };
    while (dropped.end < hole.end && chunk_is(chunk_of(dropped.end), CHUNK_DROPPED))
        dropped.end = chunk_range(chunk_of(dropped.end)).end;
    if (range_size(dropped) > 0 &&
        (is_in_large_block(dropped.start - OS_PAGE_SIZE) || is_in_large_block(dropped.end)))
        vector_push(&unreadable_pages, dropped);
    screen(roots, NULL, (struct range){ dropped.end, hole.end }, false);
}

static void screen_heap(struct roots *roots, bool probes)
{
    struct range rest = { heap_space.start, heap_space.start + heap_space.size };
    vector_each(mapping, &roots->at_stop) {
        struct range part = range_intersection(mapping->range, rest);
        if (part.start >= part.end)
            continue;
        screen_hole(roots, (struct range){ rest.start, part.start });
        screen(roots, mapping, part, probes);
        rest.start = part.end;
    }
    screen_hole(roots, rest);
}

/* The blocks on such a page can no longer be found, so those that reach past it become roots. */
static void hide_tags(struct roots *roots, uintptr_t page)
{
    page_entry entry = heap_page_get(page);
    roots_add(roots, ROOT_MEMORY, 0, (struct range){ page - (entry & PAGE_PHASE_MASK), page });
    size_t size = entry >> PAGE_SIZE_SHIFT;
    if (((entry & PAGE_PHASE_MASK) + OS_PAGE_SIZE) % size != 0)
        roots_add_word(roots, ROOT_MEMORY, 0, page + OS_PAGE_SIZE);
    vector_push(&roots->hidden, (struct hidden_page){ page, entry });
    heap_page_set(page, PAGE_DIRTY);
}

static bool holds_a_tag(uintptr_t page)
{
    page_entry entry = heap_page_get(page);
    return page_is_small(entry) &&
           (entry >> PAGE_SIZE_SHIFT) - (entry & PAGE_PHASE_MASK) <= OS_PAGE_SIZE;
}

void roots_leave_out_unreadable(struct roots *roots, bool probes)
{
    unreadable_pages = (struct ranges){ .arena = roots->arena };
    screen_heap(roots, probes);
    vector_each(root, &roots->list)
        if (!os_window_overlaps(root->range.start, 1))
            screen(roots, mappings_find(&roots->at_stop, root->range.start), root->range, probes);
    if (unreadable_pages.count == 0)
        return;
    ranges_normalize(&unreadable_pages);
    vector_append(&roots->special, unreadable_pages.items, unreadable_pages.count);
    ranges_normalize(&roots->special);
    vector_each(range, &unreadable_pages)
        each_scanned_page(page, *range)
            if (heap_holds(page) && holds_a_tag(page))
                hide_tags(roots, page);

    struct root_list whole = roots->list;
    roots->list = (struct root_list){ .arena = roots->arena };
    vector_each(root, &whole)
        for (struct range rest = root->range; rest.start < rest.end;) {
            struct range gap = ranges_first_gap(&unreadable_pages, rest);
            roots_add(roots, root->kind, root->id, gap);
            rest.start = gap.end;
        }
}

void roots_restore_unreadable(struct roots *roots)
{
    /* The background thread may have purged one meanwhile. */
    vector_each(hidden, &roots->hidden)
        atomic_compare_exchange_strong(heap_page(hidden->page), &(page_entry){ PAGE_DIRTY },
                                       hidden->entry);
    roots->hidden.count = 0;
    unreadable_pages.count = 0;
}
