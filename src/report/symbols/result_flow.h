/* Follows the value that a call returns through the x86-64 instructions after it. DWARF says where
 * each variable is kept, but not which one receives a result. The walk ends at any instruction
 * whose effect it does not know, so it may miss a copy but does not invent one. */
#ifndef BILGE_REPORT_SYMBOLS_RESULT_FLOW_H
#define BILGE_REPORT_SYMBOLS_RESULT_FLOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Registers have DWARF's numbers. */
enum { FLOW_RAX = 0, FLOW_RBP = 6, FLOW_RSP = 7, FLOW_REGISTERS = 16 };

struct stack_slot {
    unsigned base; /* FLOW_RBP or FLOW_RSP */
    int64_t displacement;
};

/* Where the value is, just before the instruction at `address`. */
struct holders {
    uint64_t address;
    uint32_t registers; /* a bit for each */
    bool in_slot;
    bool compared; /* the flags tell whether it is NULL */
    struct stack_slot slot;
};

struct flow_client {
    /* The bytes at an address; NULL ends the path. */
    const uint8_t *(*code)(void *context, uint64_t address, size_t *size);
    void (*visit)(void *context, const struct holders *holders);
    void *context;
};

bool holders_have_slot(const struct holders *holders, struct stack_slot slot);

/* Returns whether the function was seen to return the value to its own caller. */
bool follow_result(const struct flow_client *client, uint64_t return_address);

enum step_kind {
    STEP_QUIET, /* it changes only registers and its own frame */
    STEP_ACTS,  /* a call, a store elsewhere, or an instruction that is not known */
    STEP_BRANCHES,
    STEP_JUMPS,
    STEP_RETURNS,
};

struct flow_step {
    enum step_kind kind;
    uint64_t next;   /* 0 if the instruction is not known */
    uint64_t target; /* of a branch or a jump */
};

/* One instruction. `code` may be NULL. */
struct flow_step flow_step(const uint8_t *code, size_t size, uint64_t address);

#endif
