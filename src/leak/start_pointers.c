#include "leak/start_pointers.h"

#include "backtrace/modules.h"
#include "options/memcheck.h"
#include "os/symbols.h"
#include "world/glibc.h"

#include <stdio.h>

enum { WORD = sizeof(uintptr_t) };

struct search {
    struct explanation *explanation;
    const struct marker *marker;
    unsigned request;
    stack_id first_own;
    uint8_t *seen; /* a bit for each SMALLEST_SLOT bytes of the heap */
    struct words unscanned;
    struct words standard_buffers; /* of stdin, stdout and stderr */
    struct map thread_tables;      /* the TLS tables of threads that run, or wait to be joined */
    struct record_amount reachable;
};

static bool is_seen(const struct search *search, uintptr_t start)
{
    size_t index = (start - heap_space.start) / SMALLEST_SLOT;
    return search->seen[index / 8] >> index % 8 & 1;
}

static void reach(struct search *search, uintptr_t start)
{
    size_t index = (start - heap_space.start) / SMALLEST_SLOT;
    if (!is_seen(search, start))
        vector_push(&search->unscanned, start);
    search->seen[index / 8] |= (uint8_t)(1 << index % 8);
}

static bool may_be_vtable(uintptr_t address)
{
    if (address < OS_PAGE_SIZE || address % WORD != 0 || heap_holds(address))
        return false;
    for (uint32_t i = 0; i < modules_count(); i++)
        if (address >= modules_get(i)->start && address < modules_get(i)->end)
            return true;
    return false;
}

static bool counts_as_start(unsigned heuristics, uintptr_t start, size_t size, size_t offset)
{
    const uintptr_t *words = (const uintptr_t *)start;
    if (offset % WORD != 0 || offset > size ||
        !is_wholly_readable((struct range){ start, start + offset + WORD }))
        return false;
    size_t rest = size - offset;
    if (heuristics & MEMCHECK_STD_STRING && offset / WORD == 3 && words[0] <= words[1] &&
        rest == words[1] + 1)
        return true;
    if (heuristics & MEMCHECK_LENGTH_64 && offset == WORD && words[0] && rest == words[0])
        return true;
    if (heuristics & MEMCHECK_NEW_ARRAY && offset == WORD && words[0] && rest % words[0] == 0)
        return true;
    return heuristics & MEMCHECK_MULTIPLE_INHERITANCE && rest >= WORD && may_be_vtable(words[0]) &&
           may_be_vtable(words[offset / WORD]);
}

static void follow(void *argument, uintptr_t address, uintptr_t at, bool plain)
{
    struct search *search = argument;
    struct block block;
    (void)at;
    if (!plain || !block_find_in_use(address, &block) || is_seen(search, block.start))
        return;
    if (address == block.start ||
        counts_as_start(search->request, block.start, size_of_block(block, block_read_tag(block)),
                        address - block.start))
        reach(search, block.start);
}

static bool is_reachable(const struct search *search, struct block block)
{
    return marker_colour(search->marker, block.start) == COLOUR_REACHABLE &&
           !tag_is_freed(block_read_tag(block));
}

/* As in the census. */
static void add_if_root(struct block block, void *argument)
{
    struct search *search = argument;
    if (!is_reachable(search, block))
        return;
    block_tag tag = block_read_tag(block);
    if (!tag_is_intact(tag) || tag_has_state(tag, BLOCK_IGNORED) ||
        tag_is_inherited(tag, search->first_own))
        reach(search, block.start);
}

static bool is_in(const struct stack_trace *trace, uint32_t frame, const char *module)
{
    return frame < trace->count && trace->frames[frame].module != RECORD_NONE &&
           strstr(modules_get(trace->frames[frame].module)->path, module);
}

/* For a runtime that could not be asked to free what it keeps: the usual blocks that it would have.
 * They are the standard streams' buffers, the loader's tables, and the pool for exceptions. */
static bool is_runtimes(const struct search *search, struct found_block found)
{
    if (!(search->request & (MEMCHECK_RELEASE_LIBC | MEMCHECK_RELEASE_CXX)))
        return false;
    struct stack_trace trace;
    depot_get(tag_stack(found.tag), &trace);
    if (is_in(&trace, 0, "/libstdc++.so") && is_in(&trace, 1, "/ld-linux"))
        return search->request & MEMCHECK_RELEASE_CXX;
    bool is_libcs = is_in(&trace, 0, "/ld-linux") && !map_get(&search->thread_tables, found.start);
    vector_each(buffer, &search->standard_buffers)
        is_libcs |= *buffer == found.start && is_in(&trace, 0, "/libc.so");
    return is_libcs && search->request & MEMCHECK_RELEASE_LIBC;
}

static void find_standard_buffers(struct words *buffers)
{
    static const char *const names[] = { "_IO_2_1_stdin_", "_IO_2_1_stdout_", "_IO_2_1_stderr_" };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const FILE *stream = first_symbol(names[i]);
        if (stream)
            vector_push(buffers, (uintptr_t)stream->_IO_buf_base);
    }
}

static void find_thread_tables(struct map *tables, const struct roots *roots,
                               const struct glibc_list *head)
{
    struct words threads = roots_list_threads(roots, head);
    struct block block;
    vector_each(thread, &threads)
        if (block_find_in_use(*(const uintptr_t *)(*thread + glibc_layout.dtv_at), &block))
            map_set(tables, block.start, true);
}

static void list(struct block block, void *argument)
{
    struct search *search = argument;
    if (!is_reachable(search, block))
        return;
    struct found_block found = { block.start, block_read_tag(block) };
    if (!tag_is_intact(found.tag) || tag_is_inherited(found.tag, search->first_own) ||
        is_runtimes(search, found))
        return;
    bool is_sure = is_seen(search, block.start);
    explanation_add_plain(search->explanation, found, is_sure ? RECORD_REACHABLE : RECORD_POSSIBLE);
    if (is_sure)
        record_amount_add(&search->reachable,
                          (struct record_amount){ 1, block_requested(block, found.tag) });
}

struct record_amount explain_reachable(struct explanation *explanation, const struct census *census,
                                       struct roots *roots, unsigned request)
{
    struct search search = {
        .explanation = explanation,
        .marker = &census->marker,
        .request = request,
        .first_own = depot_first_own_id(),
        .seen = arena_allocate(roots->arena, heap_space.size / SMALLEST_SLOT / 8),
        .unscanned.arena = roots->arena,
        .standard_buffers.arena = roots->arena,
        .thread_tables.arena = roots->arena,
    };
    find_standard_buffers(&search.standard_buffers);
    find_thread_tables(&search.thread_tables, roots, glibc_layout.used);
    find_thread_tables(&search.thread_tables, roots, glibc_layout.user);
    vector_each(root, &roots->list)
        heap_each_pointer(root->range, follow, &search);
    heap_each_place(add_if_root, &search);
    for (struct block block; search.unscanned.count > 0;)
        if (block_find(search.unscanned.items[--search.unscanned.count], &block))
            block_each_pointer(block, &roots->pagemap, follow, &search);
    heap_each_place(list, &search);
    return search.reachable;
}
