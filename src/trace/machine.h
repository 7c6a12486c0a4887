/* All that the tracer knows of the processor: registers, debug registers, and the few instructions
 * that it must tell apart. Registers have DWARF's numbers. Threads must be in a ptrace stop. */
#ifndef BILGE_TRACE_MACHINE_H
#define BILGE_TRACE_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { MACHINE_REGISTERS = 32, MACHINE_WATCHES = 4, MACHINE_WORD = 8, MACHINE_CODE_BYTES = 16 };

typedef uint32_t register_set;

struct machine {
    unsigned register_count, stack_pointer, program_counter;
    register_set preserved; /* across a call */
    register_set arguments;
    register_set word_result, pair_result;
    size_t red_zone;
    /* A thread's own record, with its argument and result, from its thread pointer. */
    int64_t descriptor_start, descriptor_end;
};

extern const struct machine machine;

struct registers {
    uint64_t general[MACHINE_REGISTERS];
    uint64_t pc, sp, thread_pointer;
    bool in_system_call, in_clone;
};

bool machine_read_registers(pid_t thread, struct registers *registers);

/* Where unwinding must start. libc has no unwind tables for the moment after clone. */
struct registers machine_unwind_start(const struct registers *registers, uint64_t word_at_sp);

/* Fills `words` with the vector registers, among other state. Returns how many. */
size_t machine_read_vectors(pid_t thread, uint64_t *words, size_t room);

/* ptrace's own stops make a few calls fail with EINTR. This has such a call start again. */
void machine_restart_call(pid_t thread);

/* Makes a breakpoint at the current instruction fire, even if one has just done so. */
void machine_rearm_breakpoint(pid_t thread);

enum watch_kind { WATCH_NONE, WATCH_WRITE, WATCH_ACCESS, WATCH_EXECUTE };

/* On an instruction, or an aligned word. One on a word stops the thread after the access. */
struct watch {
    enum watch_kind kind;
    uint64_t address;
};

/* Changes the thread's watches from `current`, which it updates. Sets errno on failure. */
bool machine_set_watches(pid_t thread, struct watch current[MACHINE_WATCHES],
                         const struct watch wanted[MACHINE_WATCHES]);

/* A bit for each watch that caused this stop. */
unsigned machine_fired_watches(pid_t thread);

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_CALL,
    INSTRUCTION_RETURN,
    INSTRUCTION_BRANCH, /* conditional */
    INSTRUCTION_JUMP,
    INSTRUCTION_COMPUTED_JUMP,
    INSTRUCTION_SLOW, /* may wait or repeat, so it is not to be stepped */
    INSTRUCTION_SAVE, /* of a register on the stack, whatever it holds */
    INSTRUCTION_RESTORE,
    INSTRUCTION_STORE, /* only the usual ones */
    INSTRUCTION_NOTHING,
};

struct instruction {
    enum instruction_kind kind;
    uint64_t next;   /* after a call, a branch or a slow one */
    uint64_t target; /* of a direct call, branch or jump; or where a store goes */
    uint64_t via;    /* of a call or jump through a table of addresses, its entry */
    size_t size;     /* of a store */
};

struct instruction machine_decode(const uint8_t code[MACHINE_CODE_BYTES],
                                  const struct registers *registers);

/* The call that ends at `address`, given the bytes before it, if it names its target. */
struct instruction machine_call_before(const uint8_t code[MACHINE_CODE_BYTES], uint64_t address);

/* The stack pointer at a function's first instruction, given its caller's. */
uint64_t machine_entry_sp(uint64_t caller_sp);

/* A word that changes when a call that was made at `sp` ends without returning; and its value. */
uint64_t machine_return_slot(uint64_t sp);

/* Runs a function of one argument in the thread, and puts the thread back as it was. `run` resumes
 * it until its next signal, which it discards. The function must take no lock. */
bool machine_call(pid_t thread, uint64_t function, uint64_t argument, uint64_t *result,
                  bool (*run)(void *context), void *context);

#endif
