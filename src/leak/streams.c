#include "leak/streams.h"

#include "base/map.h"
#include "os/symbols.h"

enum { MOST_STREAMS = 1 << 24 };

static FILE **first_stream;
static struct words open_streams;

struct link {
    uintptr_t *place, value;
};

struct links VECTOR_OF(struct link);

/* glibc's private layout. Every stream has the first two members. */
struct process_stream {
    FILE file; /* NOLINT(misc-non-copyable-objects,cert-fio38-c): never copied */
    const void *methods;
    pid_t child;
    uintptr_t next;
};

static const void *_Atomic process_methods;
static struct range libc_data;

static int find_libc_data(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (module->dlpi_addr != symbols_libc()->l_addr)
        return 0;
    for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
         at++) {
        uintptr_t start = module->dlpi_addr + at->p_vaddr;
        if (at->p_type == PT_LOAD && at->p_flags & PF_W)
            libc_data = (struct range){ start & -sizeof start, start + at->p_memsz };
    }
    return 1;
}

void streams_start(void)
{
    /* A program that names the variable has its own copy, and libc then uses that. */
    first_stream = first_symbol("_IO_list_all");
    dl_iterate_phdr(find_libc_data, NULL);
}

void streams_note_popen(const FILE *stream)
{
    process_methods = ((const struct process_stream *)stream)->methods;
}

/* Padding at first; a link back since glibc 2.40. */
static void *link_back(FILE *stream)
{
    return &stream->_freeres_buf + 1;
}

static void add_link(struct links *links, void *place)
{
    vector_push(links, (struct link){ place, *(uintptr_t *)place });
}

static bool is_standard_variable(const void *place)
{
    return place == &stdin || place == &stdout || place == &stderr;
}

/* The head of this list has no symbol, so it is known by its value. A link is hidden only if it
 * leads to an open stream, since those are kept when they are lost. */
static void add_process_links(struct links *links)
{
    struct map processes = { .arena = links->arena };
    vector_each(stream, &open_streams)
        if (((struct process_stream *)*stream)->methods == process_methods)
            map_set(&processes, *stream, true);
    if (processes.count == 0)
        return;
    vector_each(stream, &open_streams) {
        struct process_stream *process = (struct process_stream *)*stream;
        if (map_get(&processes, *stream) && map_get(&processes, process->next))
            add_link(links, &process->next);
    }
    for (uintptr_t *at = (uintptr_t *)libc_data.start; (uintptr_t)at < libc_data.end; at++)
        if (map_get(&processes, *at) && !is_standard_variable(at))
            add_link(links, at);
}

void streams_hide_list_during(void (*work)(void *), void *argument, struct arena *arena)
{
    struct links links = { .arena = arena };
    open_streams = (struct words){ .arena = arena };
    if (first_stream) {
        add_link(&links, first_stream);
        for (FILE *stream = *first_stream; stream; stream = stream->_chain) {
            if (open_streams.count == MOST_STREAMS)
                arena_abandon();
            vector_push(&open_streams, (uintptr_t)stream);
            add_link(&links, &stream->_chain);
            add_link(&links, link_back(stream));
        }
        add_process_links(&links);
    }
    vector_each(link, &links)
        *link->place = 0;
    bool finished = arena_try(work, argument);
    vector_each(link, &links)
        *link->place = link->value;
    if (!finished)
        arena_abandon();
}

const struct words *streams_open(void)
{
    return &open_streams;
}

uint32_t streams_checksum(struct block block, block_tag tag)
{
    enum { LOCK_SIZE = 16 };
    FILE *file = tag_has_state(tag, BLOCK_DIRECTORY) ? NULL : (FILE *)block.start;
    uint64_t sum = 0;
    for (uintptr_t at = block.start; at < block.start + block_usable(block); at += sizeof at)
        if (!file || (at != (uintptr_t)&file->_chain && at != (uintptr_t)link_back(file) &&
                      at - (uintptr_t)file->_lock >= LOCK_SIZE))
            sum = hash_add(sum, *(const uintptr_t *)at);
    return (uint32_t)sum;
}
