/* Says what each root is: a global, a thread's stack, something that the kernel holds.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_LEAK_HOLDERS_H
#define BILGE_LEAK_HOLDERS_H

#include "leak/census.h"

/* Of two roots that lead to a block, the earlier rank says more about why it is kept. */
enum holder_rank { HOLDER_GLOBAL, HOLDER_LASTING, HOLDER_PASSING, HOLDER_RANKS };

struct holder {
    struct range range;
    enum record_holder kind;
    uint32_t id;
    bool is_copy; /* of words that another holder has too */
};

struct holders VECTOR_OF(struct holder);

struct holders holders_of_roots(const struct roots *roots);

enum holder_rank holder_rank(const struct holder *holder);

/* For the pointer that lies `at` this address in the holder's range. */
struct record_link holder_link(const struct holder *holder, uintptr_t at);

/* For a block in use. Its `id` is one of the depot's. */
struct record_link block_link(struct block block, size_t offset);

/* A block whose tag is damaged has no known stack, and fills its place. */
static inline stack_id stack_of_tag(block_tag tag)
{
    return tag_is_intact(tag) ? tag_stack(tag) : STACK_UNKNOWN;
}

#endif
