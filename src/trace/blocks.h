/* The blocks of a traced process, read from the library's tables. */
#ifndef BILGE_TRACE_BLOCKS_H
#define BILGE_TRACE_BLOCKS_H

#include "trace/subject.h"

struct heap_block {
    uint64_t start, size; /* as requested */
    uint64_t tag_address; /* a word that `free` writes */
    uint32_t stack;       /* its id in the process */
};

bool address_is_in_heap(const struct subject *subject, uint64_t address);

/* Whether it lies in what bilge has mapped for itself, the heap included. */
bool address_is_bilges(uint64_t address);

/* The block in use whose slot holds this address, or the wanted mapping that does. */
bool blocks_find(struct subject *subject, uint64_t address, struct heap_block *block);

block_label blocks_label(struct subject *subject, const struct heap_block *block);

/* The innermost return addresses of its allocation, padded with zeros. */
void blocks_calls(struct subject *subject, const struct heap_block *block,
                  uint64_t calls[TRACE_STACK_CALLS]);

/* Has the library tell of the next block from this one's stack. */
void blocks_want_next(struct subject *subject, const struct heap_block *block);

/* Visits the blocks in use whose ordinals `is_wanted` accepts, in order of address. */
void blocks_each(struct subject *subject, bool (*is_wanted)(void *context, uint32_t ordinal),
                 void (*visit)(void *context, const struct heap_block *block), void *context);

#endif
