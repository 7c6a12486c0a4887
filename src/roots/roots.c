#include "roots/roots.h"

#include "backtrace/modules.h"
#include "base/pointers_into.h"
#include "heap/pointers.h"
#include "os/headroom.h"
#include "os/syscall.h"
#include "text/text.h"
#include "world/glibc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

enum { COPY_SIZE = 64 << 10, SMALL_SHARED_FILE = 1 << 20, LARGEST_SHARED_FILE = 1 << 30 };

static const char *_Atomic lasting_doubt;
_Atomic uint64_t roots_locked_files;

void roots_doubt_forever(const char *doubt)
{
    lasting_doubt = doubt;
}

void roots_init(struct roots *roots, struct arena *arena, const struct world *world)
{
    *roots = (struct roots){ .arena = arena,
                             .world = world,
                             .list.arena = arena,
                             .doubt = lasting_doubt,
                             .special.arena = arena,
                             .shared_files.arena = arena,
                             .pagemap.source = PAGEMAP_UNKNOWN,
                             .at_stop.arena = arena,
                             .opened.arena = arena,
                             .hidden.arena = arena,
                             .copy_pipe = { -1, -1 } };
}

void roots_add(struct roots *roots, enum root_kind kind, uint32_t id, struct range range)
{
    if (range.start < range.end)
        vector_push(&roots->list, (struct root){ range, kind, id });
}

static void keep_word(void *words, uintptr_t address, uintptr_t at, bool plain)
{
    (void)at, (void)plain;
    vector_push((struct words *)words, address);
}

static void keep_other_word(void *words, uintptr_t address, uintptr_t at)
{
    keep_word(words, address, at, true);
}

void roots_add_copy(struct roots *roots, enum root_kind kind, uint32_t id, const void *bytes,
                    size_t size)
{
    struct words words = { .arena = roots->arena };
    struct range range = { (uintptr_t)bytes, (uintptr_t)bytes + size };
    heap_each_pointer(range, keep_word, &words);
    each_pointer_into(roots->also_sought, range, keep_other_word, &words);
    uintptr_t start = (uintptr_t)words.items;
    roots_add(roots, kind, id, (struct range){ start, start + words.count * sizeof(uintptr_t) });
}

void roots_add_word(struct roots *roots, enum root_kind kind, uint32_t id, uintptr_t word)
{
    roots_add_copy(roots, kind, id, &word, sizeof word);
}

static bool make_readable(struct roots *roots, const struct mapping *mapping)
{
    if (mapping->protection & PROT_READ)
        return true;
    vector_push(&roots->opened, *mapping);
    return os_syscall(SYS_mprotect, mapping->range.start, range_size(mapping->range),
                      mapping->protection | PROT_READ) == 0;
}

/* Through a pipe, so that a page past the end of its file is an error and not SIGBUS. */
static void copy_carefully(struct roots *roots, struct range range)
{
    if (!roots->copy_buffer)
        roots->copy_buffer = arena_allocate(roots->arena, sizeof(uintptr_t) + COPY_SIZE);
    if (roots->copy_pipe[0] < 0 && os_syscall(SYS_pipe2, roots->copy_pipe, O_NONBLOCK) != 0)
        arena_abandon();
    /* The buffer starts with the last word before it, for a pointer that straddles the two. */
    char *buffer = memset(roots->copy_buffer, 0, sizeof(uintptr_t));
    while (range.start < range.end) {
        long size = os_syscall(SYS_write, roots->copy_pipe[1], range.start,
                               range_size(range) < COPY_SIZE ? range_size(range) : COPY_SIZE);
        if (size == -EFAULT) {
            range.start = align_down(range.start, OS_PAGE_SIZE) + OS_PAGE_SIZE;
            continue;
        }
        if (size <= 0 ||
            os_syscall(SYS_read, roots->copy_pipe[0], buffer + sizeof(uintptr_t), size) != size)
            arena_abandon();
        roots_add_copy(roots, ROOT_SHARED, 0, buffer, sizeof(uintptr_t) + (size_t)size);
        memmove(buffer, buffer + size, sizeof(uintptr_t));
        range.start += (size_t)size;
    }
}

static void add_written(struct roots *roots, struct pagemap *pagemap, struct range range, bool copy)
{
    while (range.start < range.end) {
        struct range written = pagemap_first_written(pagemap, range);
        if (copy)
            copy_carefully(roots, written);
        else
            roots_add(roots, ROOT_MEMORY, 0, written);
        range.start = written.end;
    }
}

static const char unreadable[] = "the program has memory that bilge cannot read";

/* A file that cannot be written at the moment is the program's own if no one else can open it, or
 * if it is not mapped for reading either. */
static bool is_working_file(const struct mapping *mapping)
{
    const char *name = mapping->name;
    return *name == '/' && !text_after(name, "/dev/") && !text_after(name, "/sys/") &&
           (mapping->protection & PROT_WRITE || mapping->protection == PROT_NONE ||
            strstr(name, " (deleted)"));
}

static void capture_shared(struct roots *roots, const struct mapping *mapping)
{
    struct pagemap used = { .source = PAGEMAP_UNKNOWN };
    if (strstr(mapping->name, "[io_uring]") || text_after(mapping->name, "/[aio]")) {
        roots->doubt = "the kernel holds requests of io_uring or AIO, which bilge cannot read";
        return;
    }
    if (mapping_is_memory_file(mapping))
        pagemap_open_resident(&used);
    else if (!is_working_file(mapping))
        return;
    if (mapping->userfault && (used.source == PAGEMAP_UNKNOWN || mapping->minor_faults)) {
        roots->doubt = unreadable;
        return;
    }
    /* Reading a page that was never used would make it take memory. */
    size_t at_stake = used.source == PAGEMAP_UNKNOWN ? range_size(mapping->range) : 0;
    if (at_stake > LARGEST_SHARED_FILE)
        roots->doubt = "the program has a shared mapping of over 1 GiB, which bilge does not read";
    else if (at_stake > SMALL_SHARED_FILE && at_stake > os_memory_headroom(roots->arena) / 2)
        roots->doubt = "too little memory is left to read one of the program's shared mappings";
    else if (make_readable(roots, mapping))
        add_written(roots, &used, mapping->range, true);
    else
        roots->doubt = unreadable;
}

static void restore_protection(struct roots *roots)
{
    vector_each(mapping, &roots->opened)
        os_syscall(SYS_mprotect, mapping->range.start, range_size(mapping->range),
                   mapping->protection);
    roots->opened.count = 0;
}

static bool must_be_released(const struct mapping *mapping)
{
    return mapping->has_file && roots_locked_files & roots_file_bit(mapping->inode) &&
           !heap_holds(mapping->range.start) && !mapping_is_memory_file(mapping) &&
           !modules_contain(mapping->range.start);
}

bool roots_capture_memory(struct roots *roots, const struct ranges *unfrozen)
{
    if (!mappings_read(&roots->at_stop, !unfrozen))
        return false;
    vector_each(mapping, &roots->at_stop) {
        if (mapping->shared) {
            capture_shared(roots, mapping);
            if (!text_after(mapping->name, "/dev/zero") && !heap_holds(mapping->range.start))
                vector_push(&roots->shared_files, mapping->range);
        } else if (unfrozen &&
                   (must_be_released(mapping) || ranges_overlap(unfrozen, mapping->range))) {
            if (must_be_released(mapping)) {
                vector_push(&roots->shared_files, mapping->range);
                mapping->shared = true; /* so the snapshot does not miss it */
            }
            pagemap_open(&roots->pagemap);
            if (!make_readable(roots, mapping))
                roots->doubt = unreadable;
            add_written(roots, &roots->pagemap, mapping->range, true);
            pagemap_close(&roots->pagemap);
        }
    }
    roots_release(roots);
    return true;
}

bool roots_find_unfrozen(struct roots *roots, struct ranges *unfrozen)
{
    struct mappings here = { .arena = roots->arena };
    struct ranges frozen = { .arena = roots->arena };
    if (!mappings_read(&here, true))
        return false;
    vector_each(mapping, &here)
        if (!mapping->wiped_on_fork)
            vector_push(&frozen, mapping->range);
    vector_push(&frozen, glibc_layout.own_data);
    vector_push(&frozen, (struct range){ OS_WINDOW_START, OS_HEAP_START });
    ranges_normalize(&frozen);
    vector_each(mapping, &roots->at_stop)
        if (!mapping->shared)
            ranges_add_difference(unfrozen, mapping->range, &frozen);
    roots->at_stop = here;
    return true;
}

static void find_special_heap_pages(struct roots *roots, const struct mapping *mapping)
{
    if (mapping->protection == (PROT_READ | PROT_WRITE) && !mapping->has_key &&
        (!mapping->has_file || chunk_is(chunk_of(mapping->range.start), CHUNK_ON_FILE)))
        return;
    vector_push(&roots->special, mapping->range);
    if (!make_readable(roots, mapping))
        arena_abandon();
}

void roots_find(struct roots *roots)
{
    struct ranges dead = { .arena = roots->arena }, live = { .arena = roots->arena };
    vector_push(&dead, (struct range){ OS_WINDOW_START, OS_WINDOW_END });
    vector_push(&dead, glibc_layout.own_data);
    roots_of_threads(roots, &dead);
    ranges_normalize(&dead);
    pagemap_open(&roots->pagemap);

    vector_each(mapping, &roots->at_stop) {
        if (heap_holds(mapping->range.start))
            find_special_heap_pages(roots, mapping);
        if (mapping->shared || mapping->device || !mapping->written)
            continue;
        live.count = 0;
        ranges_add_difference(&live, mapping->range, &dead);
        if (live.count > 0 && !make_readable(roots, mapping)) {
            roots->doubt = unreadable;
            continue;
        }
        vector_each(range, &live)
            add_written(roots, &roots->pagemap, *range,
                        mapping->has_file && roots->pagemap.source != PAGEMAP_EXACT);
    }
}

void roots_release(struct roots *roots)
{
    roots_restore_unreadable(roots);
    restore_protection(roots);
    pagemap_close(&roots->pagemap);
    for (size_t end = 0; end < 2; end++) {
        if (roots->copy_pipe[end] >= 0)
            os_syscall(SYS_close, roots->copy_pipe[end]);
        roots->copy_pipe[end] = -1;
    }
}
