/* How to get from the frame of one instruction to its caller's, as the module's .eh_frame tells it.
 * The canonical frame address (CFA) is the caller's stack pointer; the return address lies just
 * below it.
 *
 * libunwind could tell the same, but not from inside the loader or before any constructor has run:
 * its archive cannot go into a shared library, dlopen is unsafe there, and as a dependency it would
 * lend the program its symbols and its unwinder. A build for the tests holds these rules against
 * it.
 *
 * Context: anywhere. */
#ifndef BILGE_BACKTRACE_RULE_H
#define BILGE_BACKTRACE_RULE_H

#include <stdint.h>

enum __attribute__((packed)) rule_kind {
    RULE_OUTERMOST, /* or beyond what these kinds can say */
    RULE_FROM_RSP,  /* the CFA is the register plus the offset */
    RULE_FROM_RBP,
    RULE_FROM_RBX,
    RULE_REALIGNED, /* the CFA is stored at rbp plus the offset */
    RULE_GUESSED,   /* as RULE_FROM_RBP, for code without tables that may keep a frame pointer */
    RULE_SIGNAL,    /* a ucontext_t lies at rsp */
};

/* Not multiples of a word, and so not offsets from which anything is loaded. */
enum { SAVED_UNCHANGED = 1, SAVED_NOWHERE = 2 };

struct unwind_rule {
    int32_t cfa_offset;
    int16_t saved_rbp, saved_rbx; /* offsets from the CFA; in a realigned frame, from rbp */
    enum rule_kind kind;
};

struct fde;

struct unwind_rule rule_from_fde(const struct fde *fde, uintptr_t instruction);

/* `eh_frame_header` may be NULL. Nothing outside `start` to `end` is read. */
struct unwind_rule rule_find(uintptr_t instruction, const uint8_t *eh_frame_header, uintptr_t start,
                             uintptr_t end);

#endif
