#include "trace/machine.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
enum { RESUME_FLAG = 1 << 16, DEBUG_STATUS = 6, DEBUG_CONTROL = 7, ERESTARTNOHAND = 514 };

const struct machine machine = {
    .register_count = RIP,
    .stack_pointer = RSP,
    .program_counter = RIP,
    .preserved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
    .arguments = 1 << RDI | 1 << RSI | 1 << RDX | 1 << RCX | 1 << R8 | 1 << R9,
    .word_result = 1 << RAX,
    .pair_result = 1 << RAX | 1 << RDX,
    .red_zone = 128,
    .descriptor_start = 0,
    .descriptor_end = 2304,
};

static bool get_registers(pid_t thread, struct user_regs_struct *all)
{
    return ptrace(PTRACE_GETREGS, thread, NULL, all) == 0;
}

static bool set_registers(pid_t thread, const struct user_regs_struct *all)
{
    return ptrace(PTRACE_SETREGS, thread, NULL, all) == 0;
}

bool machine_read_registers(pid_t thread, struct registers *registers)
{
    struct user_regs_struct all;
    if (!get_registers(thread, &all))
        return false;
    *registers = (struct registers){
        .general = { all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp, all.r8,
                     all.r9, all.r10, all.r11, all.r12, all.r13, all.r14, all.r15 },
        .pc = all.rip,
        .sp = all.rsp,
        .thread_pointer = all.fs_base,
        .in_system_call = (int64_t)all.orig_rax >= 0,
        .in_clone = (all.orig_rax == SYS_clone || all.orig_rax == SYS_clone3) && all.rax != 0,
    };
    return true;
}

struct registers machine_unwind_start(const struct registers *registers, uint64_t word_at_sp)
{
    struct registers start = *registers;
    if (registers->in_clone) {
        start.pc = word_at_sp;
        start.general[RSP] = start.sp += MACHINE_WORD;
    }
    return start;
}

size_t machine_read_vectors(pid_t thread, uint64_t *words, size_t room)
{
    struct iovec state = { words, room * sizeof *words };
    return ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &state) == 0
               ? state.iov_len / sizeof *words
               : 0;
}

void machine_restart_call(pid_t thread)
{
    struct user_regs_struct all;
    /* close has done its work by the time it says EINTR. */
    if (!get_registers(thread, &all) || (int64_t)all.orig_rax < 0 || (int64_t)all.rax != -EINTR ||
        all.orig_rax == SYS_close)
        return;
    all.rax = (uint64_t)-ERESTARTNOHAND;
    set_registers(thread, &all);
}

void machine_rearm_breakpoint(pid_t thread)
{
    struct user_regs_struct all;
    if (!get_registers(thread, &all))
        return;
    all.eflags &= ~(uint64_t)RESUME_FLAG;
    set_registers(thread, &all);
}

static size_t debug_register(size_t index)
{
    return offsetof(struct user, u_debugreg) + index * sizeof(uint64_t);
}

static bool set_debug_register(pid_t thread, size_t index, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, thread, debug_register(index), value) == 0;
}

static uint64_t control_bits(const struct watch watches[MACHINE_WATCHES])
{
    enum { EIGHT_BYTES = 2 << 2 };
    static const uint64_t conditions[] = {
        [WATCH_WRITE] = 1 | EIGHT_BYTES, [WATCH_ACCESS] = 3 | EIGHT_BYTES, [WATCH_EXECUTE] = 0
    };
    uint64_t bits = 0;
    for (size_t i = 0; i < MACHINE_WATCHES; i++)
        if (watches[i].kind != WATCH_NONE)
            bits |= (uint64_t)1 << 2 * i | conditions[watches[i].kind] << (16 + 4 * i);
    return bits;
}

/* The kernel checks an address against the length that its register had last, even while that is
 * off. So a register changes its kind at address zero, which suits every length. */
bool machine_set_watches(pid_t thread, struct watch current[MACHINE_WATCHES],
                         const struct watch wanted[MACHINE_WATCHES])
{
    uint64_t bits = control_bits(wanted);
    bool changes_kind = bits != control_bits(current);
    for (size_t i = 0; i < MACHINE_WATCHES; i++)
        if (wanted[i].kind != WATCH_NONE && wanted[i].kind != current[i].kind &&
            current[i].address % MACHINE_WORD != 0) {
            if (!set_debug_register(thread, i, 0))
                return false;
            current[i].address = 0;
        }
    if (changes_kind && !set_debug_register(thread, DEBUG_CONTROL, bits))
        return false;
    for (size_t i = 0; i < MACHINE_WATCHES; i++) {
        current[i].kind = wanted[i].kind;
        if (wanted[i].kind == WATCH_NONE || wanted[i].address == current[i].address)
            continue;
        if (!set_debug_register(thread, i, wanted[i].address))
            return false;
        current[i].address = wanted[i].address;
    }
    return true;
}

unsigned machine_fired_watches(pid_t thread)
{
    errno = 0;
    long status = ptrace(PTRACE_PEEKUSER, thread, debug_register(DEBUG_STATUS), NULL);
    return errno ? 0 : (unsigned)status & ((1 << MACHINE_WATCHES) - 1);
}

enum { REX_B = 1, REX_X = 2, REX_W = 8 };

struct decoder {
    const uint8_t *code;
    const struct registers *registers;
    size_t at;
    unsigned rex;
    bool repeats, is_thread_local;
};

static uint8_t next_byte(struct decoder *decoder)
{
    return decoder->at < MACHINE_CODE_BYTES ? decoder->code[decoder->at++] : 0;
}

static uint64_t next_displacement(struct decoder *decoder, size_t size)
{
    if (size == 1)
        return (uint64_t)(int8_t)next_byte(decoder);
    uint32_t number = 0;
    for (size_t i = 0; i < size; i++)
        number |= (uint32_t)next_byte(decoder) << 8 * i;
    return (uint64_t)(int32_t)number;
}

static uint64_t end_address(const struct decoder *decoder)
{
    return decoder->registers->pc + decoder->at;
}

static uint64_t encoded_register(const struct decoder *decoder, unsigned number, unsigned rex_bit)
{
    static const uint8_t dwarf_numbers[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };
    return decoder->registers
        ->general[decoder->rex & rex_bit ? R8 + number : dwarf_numbers[number]];
}

/* Reads ModRM and all that follows it. Gives the operand's address, or 0 for a register. */
static uint64_t next_operand(struct decoder *decoder)
{
    unsigned byte = next_byte(decoder), mode = byte >> 6, base = byte & 7;
    uint64_t address = decoder->is_thread_local ? decoder->registers->thread_pointer : 0;
    if (mode == 3)
        return 0;
    if (mode == 0 && base == 5) {
        address += next_displacement(decoder, 4);
        return address + end_address(decoder);
    }
    if (base == 4) {
        byte = next_byte(decoder);
        base = byte & 7;
        if ((byte >> 3 & 7) != 4 || decoder->rex & REX_X)
            address += encoded_register(decoder, byte >> 3 & 7, REX_X) << (byte >> 6);
        if (mode == 0 && base == 5)
            return address + next_displacement(decoder, 4);
    }
    return address + encoded_register(decoder, base, REX_B) +
           next_displacement(decoder, mode == 2 ? 4 : mode);
}

static struct instruction of_kind(const struct decoder *decoder, enum instruction_kind kind)
{
    return (struct instruction){ kind, .next = end_address(decoder) };
}

static struct instruction transfer(struct decoder *decoder, enum instruction_kind kind, size_t size)
{
    uint64_t distance = next_displacement(decoder, size);
    return (struct instruction){ kind, end_address(decoder),
                                 .target = end_address(decoder) + distance };
}

static struct instruction store(struct decoder *decoder, size_t size)
{
    uint64_t address = next_operand(decoder);
    return (struct instruction){ address ? INSTRUCTION_STORE : INSTRUCTION_OTHER, .target = address,
                                 .size = size };
}

static struct instruction decode_escaped(struct decoder *decoder)
{
    uint8_t opcode = next_byte(decoder);
    switch (opcode) {
    case 0x05: /* syscall */
        return of_kind(decoder, INSTRUCTION_SLOW);
    case 0x11: /* movups */
    case 0x29: /* movaps */
    case 0x7f: /* movdqa */
        return store(decoder, 2 * MACHINE_WORD);
    case 0x17: /* movhps */
    case 0xb1: /* cmpxchg */
    case 0xd6: /* movq */
        return store(decoder, MACHINE_WORD);
    case 0x80 ... 0x8f:
        return transfer(decoder, INSTRUCTION_BRANCH, 4);
    default:
        return of_kind(decoder, INSTRUCTION_OTHER);
    }
}

static struct instruction decode_indirect(struct decoder *decoder)
{
    enum { CALL = 2, JUMP = 4, PUSH = 6, FROM_PC = 5 };
    unsigned byte = decoder->code[decoder->at % MACHINE_CODE_BYTES], operation = byte >> 3 & 7;
    uint64_t entry = next_operand(decoder);
    struct instruction instruction =
        of_kind(decoder, operation == CALL   ? INSTRUCTION_CALL
                         : operation == JUMP ? INSTRUCTION_COMPUTED_JUMP
                         : operation == PUSH ? INSTRUCTION_SAVE
                                             : INSTRUCTION_OTHER);
    instruction.via = (byte & 0xc7) == FROM_PC ? entry : 0;
    return instruction;
}

static uint8_t skip_prefixes(struct decoder *decoder)
{
    static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
    static const uint8_t prefixes[] = {
        0x26, 0x2e, 0x36, 0x3e, 0x64, 0x66, 0x67, 0xf0, 0xf2, 0xf3
    };
    /* It takes a step of its own, but a stub's jump is wanted when there is no thread. */
    if (!decoder->registers->sp && memcmp(decoder->code, endbr64, sizeof endbr64) == 0)
        decoder->at = sizeof endbr64;
    for (;;) {
        uint8_t byte = next_byte(decoder);
        if (byte >> 4 == 4)
            decoder->rex = byte;
        else if (!memchr(prefixes, byte, sizeof prefixes))
            return byte;
        decoder->repeats |= byte == 0xf2 || byte == 0xf3;
        decoder->is_thread_local |= byte == 0x64;
    }
}

struct instruction machine_decode(const uint8_t code[MACHINE_CODE_BYTES],
                                  const struct registers *registers)
{
    struct decoder decoder = { code, .registers = registers };
    switch (skip_prefixes(&decoder)) {
    case 0x0f:
        return decode_escaped(&decoder);
    case 0x50 ... 0x57: /* push */
        return of_kind(&decoder, INSTRUCTION_SAVE);
    case 0x58 ... 0x5f: /* pop */
    case 0xc9:          /* leave */
        return of_kind(&decoder, INSTRUCTION_RESTORE);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3: /* loop */
        return transfer(&decoder, INSTRUCTION_BRANCH, 1);
    case 0x87: /* xchg */
    case 0x89: /* mov */
        return decoder.rex & REX_W ? store(&decoder, MACHINE_WORD)
                                   : of_kind(&decoder, INSTRUCTION_OTHER);
    case 0x90:
        return of_kind(&decoder, INSTRUCTION_NOTHING);
    case 0xa4 ... 0xa7: /* movs, cmps */
    case 0xaa ... 0xaf: /* stos, lods, scas */
        return of_kind(&decoder, decoder.repeats ? INSTRUCTION_SLOW : INSTRUCTION_OTHER);
    case 0xc2:
    case 0xc3:
        return of_kind(&decoder, INSTRUCTION_RETURN);
    case 0xe8:
        return transfer(&decoder, INSTRUCTION_CALL, 4);
    case 0xe9:
        return transfer(&decoder, INSTRUCTION_JUMP, 4);
    case 0xeb:
        return transfer(&decoder, INSTRUCTION_JUMP, 1);
    case 0xff:
        return decode_indirect(&decoder);
    default:
        return of_kind(&decoder, INSTRUCTION_OTHER);
    }
}

struct instruction machine_call_before(const uint8_t code[MACHINE_CODE_BYTES], uint64_t address)
{
    for (size_t length = 5; length <= 6; length++) {
        uint8_t own[MACHINE_CODE_BYTES] = { 0 };
        memcpy(own, code + MACHINE_CODE_BYTES - length, length);
        struct instruction call =
            machine_decode(own, &(struct registers){ .pc = address - length });
        if (call.kind == INSTRUCTION_CALL && call.next == address && (call.target || call.via))
            return call;
    }
    return (struct instruction){ .kind = INSTRUCTION_OTHER };
}

uint64_t machine_entry_sp(uint64_t caller_sp)
{
    return caller_sp - MACHINE_WORD;
}

uint64_t machine_return_slot(uint64_t sp)
{
    return sp - MACHINE_WORD;
}

/* The function returns to address zero, and so faults. */
bool machine_call(pid_t thread, uint64_t function, uint64_t argument, uint64_t *result,
                  bool (*run)(void *context), void *context)
{
    struct user_regs_struct before, during;
    if (!get_registers(thread, &before))
        return false;
    during = before;
    during.rsp = machine_entry_sp((before.rsp - machine.red_zone) & ~(uint64_t)15);
    during.rip = function;
    during.rdi = argument;
    during.orig_rax = (uint64_t)-1;
    bool returned = ptrace(PTRACE_POKEDATA, thread, during.rsp, 0) == 0 &&
                    set_registers(thread, &during) && run(context) &&
                    get_registers(thread, &during) && during.rip == 0;
    *result = during.rax;
    return set_registers(thread, &before) && returned;
}
