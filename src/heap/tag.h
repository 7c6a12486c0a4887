/* The word of metadata that each block has. A small block keeps it in its last 8 bytes.
 *
 *     63    62..60   59..35   34..23   22..11   10..0
 *      1    state    stack    birth    slack    check
 *
 * The check is lowest, where an overflowing block does its damage first. The top bit keeps any
 * pointer or small number from passing for a tag. Context: anywhere. */
#ifndef BILGE_HEAP_TAG_H
#define BILGE_HEAP_TAG_H

#include "backtrace/depot.h"

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t block_tag;

enum block_state {
    BLOCK_LIVE,
    BLOCK_IGNORED,    /* a root: never reported or reclaimed */
    BLOCK_DIRECTORY,  /* an open DIR */
    BLOCK_WATCHED,    /* plain, but free and realloc must look: for attachments, or to quarantine */
    BLOCK_LOST = 5,   /* written off: counted as lost, once, and free to leave memory */
    BLOCK_ZOMBIE = 6, /* freed, and in quarantine */
    BLOCK_FREED = 7,  /* keeps its stack, to explain a second free */
};

enum {
    TAG_CHECK_BITS = 11,
    TAG_SLACK_BITS = 12,
    TAG_BIRTH_BITS = 12,
    TAG_SLACK_SHIFT = TAG_CHECK_BITS,
    TAG_BIRTH_SHIFT = TAG_SLACK_SHIFT + TAG_SLACK_BITS,
    TAG_STACK_SHIFT = TAG_BIRTH_SHIFT + TAG_BIRTH_BITS,
    TAG_STATE_SHIFT = TAG_STACK_SHIFT + STACK_ID_BITS,
    TAG_PRESENT = 8, /* as part of the state */
};

_Static_assert(TAG_STATE_SHIFT == 60, "the fields fill the word");

static inline uint32_t tag_field(block_tag tag, unsigned shift, unsigned bits)
{
    return (uint32_t)(tag >> shift) & ((1U << bits) - 1);
}

static inline block_tag tag_seal(uint64_t fields)
{
    return fields | (fields * 0x9e3779b97f4a7c15) >> (64 - TAG_CHECK_BITS);
}

static inline uint64_t tag_state_bits(enum block_state state)
{
    return (uint64_t)(TAG_PRESENT | state) << TAG_STATE_SHIFT;
}

static inline uint64_t tag_birth_bits(uint32_t collection)
{
    return (uint64_t)(collection & ((1U << TAG_BIRTH_BITS) - 1)) << TAG_BIRTH_SHIFT;
}

static inline uint64_t tag_unseal(block_tag tag)
{
    return tag >> TAG_CHECK_BITS << TAG_CHECK_BITS;
}

/* False if the program has written over the tag. */
static inline bool tag_is_intact(block_tag tag)
{
    return tag >> 63 && tag_seal(tag_unseal(tag)) == tag;
}

static inline bool tag_has_state(block_tag tag, enum block_state state)
{
    return tag >> TAG_STATE_SHIFT == (TAG_PRESENT | state);
}

static inline block_tag tag_with_state(block_tag tag, enum block_state state)
{
    return tag_seal((tag_unseal(tag) << 4 >> 4) | tag_state_bits(state));
}

static inline block_tag tag_with_birth(block_tag tag, uint32_t collection)
{
    return tag_seal((tag_unseal(tag) & ~tag_birth_bits(UINT32_MAX)) | tag_birth_bits(collection));
}

/* A zombie too. */
static inline bool tag_says_freed(block_tag tag)
{
    return tag >= tag_state_bits(BLOCK_ZOMBIE);
}

static inline bool tag_is_freed(block_tag tag)
{
    return tag_says_freed(tag) && tag_is_intact(tag);
}

static inline stack_id tag_stack(block_tag tag)
{
    return tag_field(tag, TAG_STACK_SHIFT, STACK_ID_BITS);
}

/* Usable bytes past the requested size, in a small block. */
static inline uint32_t tag_slack(block_tag tag)
{
    return tag_field(tag, TAG_SLACK_SHIFT, TAG_SLACK_BITS);
}

/* How many collections began between the block's birth and number `collection`. It wraps. */
static inline uint32_t tag_age(block_tag tag, uint32_t collection)
{
    return tag_field(tag_birth_bits(collection) -
                         tag_birth_bits(tag_field(tag, TAG_BIRTH_SHIFT, TAG_BIRTH_BITS)),
                     TAG_BIRTH_SHIFT, TAG_BIRTH_BITS);
}

#endif
