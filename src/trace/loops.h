/* Tells when a frame that is being stepped goes round a loop, and by which ways it can leave.
 * Code that has run twice without touching the holder is left to run at full speed. */
#ifndef BILGE_TRACE_LOOPS_H
#define BILGE_TRACE_LOOPS_H

#include "trace/machine.h"

enum { LOOP_MOST_INSTRUCTIONS = 1024 };

/* All zero is empty. */
struct loop {
    struct loop_instruction {
        uint64_t pc, successor;
        struct instruction instruction;
        unsigned visits;
    } seen[LOOP_MOST_INSTRUCTIONS]; /* in the order of their first visit */
    size_t count, cursor;
    bool went_back;
};

struct loop_exit {
    uint64_t from, to; /* `from` is 0 if there are several */
};

void loop_visit(struct loop *loop, uint64_t pc, const struct instruction *instruction);

/* For the loop that begins at the latest visit. Returns how many exits it has, or 0 if it is no
 * loop yet or they are more than `room`. */
size_t loop_find_exits(const struct loop *loop, struct loop_exit *exits, size_t room);

#endif
