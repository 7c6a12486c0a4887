/* Finds the words that hold the quarry, in a halted process. */
#ifndef BILGE_TRACE_SEARCH_H
#define BILGE_TRACE_SEARCH_H

#include "trace/variables.h"

enum holder_kind {
    HOLDER_NONE,
    HOLDER_FIELD,
    HOLDER_GLOBAL,
    HOLDER_THREAD_LOCAL,
    HOLDER_MAPPING,
    HOLDER_THREAD_RECORD, /* libc's, which keeps a thread's argument long after its use */
    HOLDER_UNKNOWN_FRAME, /* on a stack, where it could not be unwound */
};

/* A word that lies in no known frame. */
struct holder {
    enum holder_kind kind;
    uint64_t address;
    struct heap_block owner; /* of a field */
    struct task *task;       /* of a thread's own storage */
};

/* Such a word is as likely to be dead as not. */
static inline bool holder_is_doubtful(const struct holder *holder)
{
    return holder->kind >= HOLDER_THREAD_RECORD;
}

/* HOLDER_NONE if a word there would hold nothing: it is freed, dead, bilge's, or the quarry's. */
struct holder search_classify(struct quarry *quarry, uint64_t address);

/* Looks around `near` first, unless that is 0. Stops at `room` holders, and returns how many it has
 * found. One doubtful word may come last. */
size_t search_memory(struct quarry *quarry, uint64_t near, struct holder *found, size_t room);

/* How many bytes a whole search would read, roughly. */
uint64_t search_cost(const struct subject *subject);

/* A frame with the quarry in a register or a slot. */
struct local_holder {
    struct task *task; /* NULL if there is none */
    size_t depth;
    struct variable variable; /* if there is none, the word may be dead */
};

/* The outermost frame in which a variable holds it, or else the first in which any word does. */
struct local_holder search_frames(struct quarry *quarry, struct task *first);

bool search_vector_registers(struct quarry *quarry, const struct task *task);

#endif
