#include "trace/blocks.h"

#include "heap/side_table.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <string.h>

bool address_is_in_heap(const struct subject *subject, uint64_t address)
{
    return address >= subject->notice.heap_start && address < OS_WINDOW_END;
}

bool address_is_bilges(uint64_t address)
{
    return os_window_overlaps(address, 1);
}

static uint64_t heap_offset(const struct subject *subject, uint64_t address)
{
    return address - subject->notice.heap_start;
}

static bool find_mapping(struct subject *subject, uint64_t address, struct heap_block *block)
{
    struct trace_mapping mapping;
    uint64_t slot = trace_mapping_slot(address);
    uint64_t entry = subject->notice.mappings + slot * sizeof mapping;
    if (!tracee_read(subject->tracee, entry, &mapping, sizeof mapping))
        return false;
    *block = (struct heap_block){ trace_mapping_start(slot), mapping.extent,
                                  entry + offsetof(struct trace_mapping, label), mapping.stack };
    return mapping.label && address - block->start < block->size;
}

/* As block_find does, but with each read from the other process. */
bool blocks_find(struct subject *subject, uint64_t address, struct heap_block *block)
{
    struct tracee *tracee = subject->tracee;
    page_entry entry;
    if (trace_mapping_slot(address) < TRACE_MAX_MAPPINGS)
        return find_mapping(subject, address, block);
    if (!address_is_in_heap(subject, address) ||
        !tracee_read(tracee,
                     HEAP_PAGE_TABLE + heap_offset(subject, address) / OS_PAGE_SIZE * sizeof entry,
                     &entry, sizeof entry))
        return false;
    uint64_t page = align_down(address, OS_PAGE_SIZE), slot_size;
    if (page_is_small(entry)) {
        uint64_t first = page - (entry & PAGE_PHASE_MASK);
        slot_size = entry >> PAGE_SIZE_SHIFT;
        block->start = first + (address - first) / slot_size * slot_size;
        block->tag_address = block->start + slot_size - TAG_SIZE;
        block->size = slot_size - TAG_SIZE - tag_slack(tracee_word(tracee, block->tag_address));
    } else if (entry & PAGE_LARGE) {
        block->start = page - (entry & ~PAGE_LARGE) * OS_PAGE_SIZE;
        uint64_t record = HEAP_LARGE_TABLE + heap_offset(subject, block->start) / LARGE_SPACING *
                                                 sizeof(struct large_record);
        block->tag_address = record + offsetof(struct large_record, tag);
        block->size = tracee_word(tracee, record + offsetof(struct large_record, requested));
        slot_size = large_block_size(block->size);
    } else {
        return false;
    }
    block_tag tag = tracee_word(tracee, block->tag_address);
    block->stack = tag_stack(tag);
    return address - block->start < slot_size && tag_is_intact(tag) && !tag_says_freed(tag);
}

static uint64_t stack_field(const struct subject *subject, const struct heap_block *block,
                            size_t offset)
{
    size_t id = block->stack < TRACE_MAX_STACKS ? block->stack : STACK_UNKNOWN;
    return subject->notice.stacks + id * sizeof(struct trace_stack) + offset;
}

static uint64_t ordinals_leaf(struct subject *subject, size_t index)
{
    return tracee_word(subject->tracee, subject->notice.ordinals + index * sizeof(uint32_t *));
}

block_label blocks_label(struct subject *subject, const struct heap_block *block)
{
    if (!address_is_in_heap(subject, block->start))
        return tracee_word(subject->tracee, block->tag_address);
    uint64_t offset = heap_offset(subject, block->start);
    uint64_t leaf = ordinals_leaf(subject, offset / SIDE_TABLE_LEAF_SPAN);
    uint32_t hash, ordinal = 0;
    tracee_read(subject->tracee, stack_field(subject, block, offsetof(struct trace_stack, hash)),
                &hash, sizeof hash);
    if (leaf)
        tracee_read(subject->tracee,
                    leaf + offset % SIDE_TABLE_LEAF_SPAN / SMALLEST_SLOT * sizeof ordinal, &ordinal,
                    sizeof ordinal);
    return label_of(hash, ordinal);
}

void blocks_calls(struct subject *subject, const struct heap_block *block,
                  uint64_t calls[TRACE_STACK_CALLS])
{
    tracee_read(subject->tracee, stack_field(subject, block, offsetof(struct trace_stack, calls)),
                calls, TRACE_STACK_CALLS * sizeof *calls);
}

void blocks_want_next(struct subject *subject, const struct heap_block *block)
{
    uint32_t any = 1;
    tracee_write(subject->tracee, stack_field(subject, block, offsetof(struct trace_stack, wanted)),
                 &any, sizeof any);
}

void blocks_each(struct subject *subject, bool (*is_wanted)(void *context, uint32_t ordinal),
                 void (*visit)(void *context, const struct heap_block *block), void *context)
{
    enum {
        LEAVES = sizeof(struct side_table) / sizeof(uint32_t *),
        ENTRIES = SIDE_TABLE_LEAF_SPAN / SMALLEST_SLOT,
    };
    uint32_t *ordinals = xmalloc(ENTRIES * sizeof *ordinals);
    for (size_t index = 0; index < LEAVES; index++) {
        uint64_t leaf = ordinals_leaf(subject, index);
        uint64_t first = subject->notice.heap_start + index * SIDE_TABLE_LEAF_SPAN;
        size_t size =
            leaf ? tracee_read_bulk(subject->tracee, leaf, ordinals, ENTRIES * sizeof *ordinals)
                 : 0;
        for (size_t i = 0; i < size / sizeof *ordinals; i++) {
            struct heap_block block;
            uint64_t span = first + i * SMALLEST_SLOT;
            if (ordinals[i] && is_wanted(context, ordinals[i]) &&
                blocks_find(subject, span + SMALLEST_SLOT - 1, &block) && block.start >= span)
                visit(context, &block);
        }
    }
    free(ordinals);
}
