#include "leak/streams.h"

#include "base/map.h"
#include "os/symbols.h"

#include <stdio.h>

enum { MOST_STREAMS = 1 << 24 };

static FILE **first_stream;
static struct words open_streams;

struct link {
    uintptr_t *place, value;
};

struct links VECTOR_OF(struct link);

void streams_start(void)
{
    /* A program that names the variable has its own copy, and libc then uses that. */
    first_stream = first_symbol("_IO_list_all");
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
