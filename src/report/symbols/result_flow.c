#include "report/symbols/result_flow.h"

#include <string.h>

enum {
    MAX_STEPS = 200,
    MAX_PATHS = 8,
    LONGEST_INSTRUCTION = 15,
    TWO_BYTE = 0x100, /* marks the opcodes that follow 0x0f */
    CALLEE_SAVED = 1 << 3 | 1 << FLOW_RBP | 0xf << 12,
    NO_REGISTER = FLOW_REGISTERS,
    CALL_EXTENSION = 2,
    CMP_EXTENSION = 7,
};

enum effect {
    NOTHING,
    COMPARES,
    TESTS,
    WRITES_REG, /* the operand in ModRM's reg field */
    WRITES_RM,
    WRITES_VECTOR_RM, /* memory, or a vector register */
    COPIES_TO_REG,
    COPIES_TO_RM,
    ARITHMETIC, /* on rm with an immediate; cmp is one of them */
    INDIRECT,
    /* The rest have no ModRM byte. */
    PLAIN,
    LOADS_IMMEDIATE,
    PUSHES,
    POPS,
    LEAVES,
    RETURNS,
    CALLS,
    JUMPS,
    BRANCHES,
};

static const struct form {
    unsigned first, last;
    enum effect effect;
    size_t immediate_size;
} forms[] = {
    { 0x01, 0x01, WRITES_RM, 0 },       { 0x03, 0x03, WRITES_REG, 0 },
    { 0x29, 0x29, WRITES_RM, 0 },       { 0x2b, 0x2b, WRITES_REG, 0 },
    { 0x31, 0x31, WRITES_RM, 0 },       { 0x38, 0x3b, COMPARES, 0 },
    { 0x50, 0x57, PUSHES, 0 },          { 0x58, 0x5f, POPS, 0 },
    { 0x63, 0x63, WRITES_REG, 0 },      { 0x70, 0x7f, BRANCHES, 1 },
    { 0x80, 0x80, ARITHMETIC, 1 },      { 0x81, 0x81, ARITHMETIC, 4 },
    { 0x83, 0x83, ARITHMETIC, 1 },      { 0x84, 0x84, COMPARES, 0 },
    { 0x85, 0x85, TESTS, 0 },           { 0x88, 0x88, WRITES_RM, 0 },
    { 0x89, 0x89, COPIES_TO_RM, 0 },    { 0x8b, 0x8b, COPIES_TO_REG, 0 },
    { 0x8d, 0x8d, WRITES_REG, 0 },      { 0x90, 0x90, PLAIN, 0 },
    { 0xb8, 0xbf, LOADS_IMMEDIATE, 4 }, { 0xc1, 0xc1, WRITES_RM, 1 },
    { 0xc3, 0xc3, RETURNS, 0 },         { 0xc6, 0xc6, WRITES_RM, 1 },
    { 0xc7, 0xc7, WRITES_RM, 4 },       { 0xc9, 0xc9, LEAVES, 0 },
    { 0xe8, 0xe8, CALLS, 4 },           { 0xe9, 0xe9, JUMPS, 4 },
    { 0xeb, 0xeb, JUMPS, 1 },           { 0xff, 0xff, INDIRECT, 0 },
    { 0x110, 0x110, NOTHING, 0 },       { 0x111, 0x111, WRITES_VECTOR_RM, 0 },
    { 0x116, 0x116, NOTHING, 0 },       { 0x11e, 0x11f, NOTHING, 0 },
    { 0x128, 0x128, NOTHING, 0 },       { 0x129, 0x129, WRITES_VECTOR_RM, 0 },
    { 0x140, 0x14f, WRITES_REG, 0 },    { 0x157, 0x157, NOTHING, 0 },
    { 0x16c, 0x16f, NOTHING, 0 },       { 0x180, 0x18f, BRANCHES, 4 },
    { 0x1b6, 0x1b7, WRITES_REG, 0 },    { 0x1d6, 0x1d6, WRITES_VECTOR_RM, 0 },
    { 0x1ef, 0x1ef, NOTHING, 0 },
};

struct operand {
    unsigned reg; /* or NO_REGISTER, for memory */
    bool is_slot;
    struct stack_slot slot;
};

struct instruction {
    unsigned opcode, extension;
    enum effect effect;
    bool wide;
    struct operand reg, rm;
    int64_t immediate;
    size_t length;
};

static unsigned dwarf_register(unsigned low_bits, unsigned extended)
{
    static const unsigned numbers[] = { 0, 2, 1, 3, FLOW_RSP, FLOW_RBP, 4, 5 };
    return extended ? 8 + (low_bits & 7) : numbers[low_bits & 7];
}

static int64_t read_signed(const uint8_t **at, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, *at, size);
    *at += size;
    uint64_t sign = size ? (uint64_t)1 << (8 * size - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

static void decode_operands(const uint8_t **at, unsigned rex, struct instruction *instruction)
{
    unsigned modrm = *(*at)++, mode = modrm >> 6, base = modrm & 7;
    instruction->extension = modrm >> 3 & 7;
    instruction->reg.reg = dwarf_register(instruction->extension, rex & 4);
    instruction->rm.reg = mode == 3 ? dwarf_register(base, rex & 1) : NO_REGISTER;
    if (mode == 3)
        return;
    bool indexed = false;
    if (base == 4) {
        unsigned sib = *(*at)++;
        indexed = (sib >> 3 & 7) != 4 || (rex & 2);
        base = sib & 7;
    }
    bool has_base = mode != 0 || base != 5;
    struct stack_slot slot = { dwarf_register(base, rex & 1), 0 };
    slot.displacement = read_signed(at, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
    instruction->rm.slot = slot;
    instruction->rm.is_slot =
        has_base && !indexed && (slot.base == FLOW_RBP || slot.base == FLOW_RSP);
}

static bool decode(const uint8_t *code, size_t size, struct instruction *instruction)
{
    uint8_t padded[2 * LONGEST_INSTRUCTION] = { 0 };
    memcpy(padded, code, size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION);
    const uint8_t *at = padded;
    bool prefixed = *at == 0x66 || *at == 0xf2 || *at == 0xf3;
    at += prefixed;
    unsigned rex = (*at & 0xf0) == 0x40 ? *at++ : 0;
    unsigned opcode = *at++;
    if (opcode == 0x0f)
        opcode = TWO_BYTE | *at++;
    const struct form *form = forms, *end = forms + sizeof forms / sizeof *forms;
    while (form < end && (opcode < form->first || opcode > form->last))
        form++;
    if (form == end || (prefixed && opcode < TWO_BYTE) || (form->effect == PLAIN && rex))
        return false;
    *instruction =
        (struct instruction){ .opcode = opcode, .effect = form->effect, .wide = rex & 8 };
    if (form->effect < PLAIN)
        decode_operands(&at, rex, instruction);
    else
        instruction->reg.reg = dwarf_register(opcode, rex & 1);
    bool full_width = form->effect == LOADS_IMMEDIATE && instruction->wide;
    instruction->immediate = read_signed(&at, full_width ? 8 : form->immediate_size);
    instruction->length = (size_t)(at - padded);
    /* One-byte operands number their registers differently. */
    bool of_bytes = opcode == 0x80 || opcode == 0x88 || opcode == 0xc6;
    return instruction->length <= size && !(of_bytes && instruction->rm.reg != NO_REGISTER);
}

bool holders_have_slot(const struct holders *holders, struct stack_slot slot)
{
    return holders->in_slot && holders->slot.base == slot.base &&
           holders->slot.displacement == slot.displacement;
}

static bool holds(const struct holders *holders, struct operand operand)
{
    if (operand.reg != NO_REGISTER)
        return holders->registers >> operand.reg & 1;
    return operand.is_slot && holders_have_slot(holders, operand.slot);
}

static void write_register(struct holders *holders, unsigned reg, bool gets_value)
{
    holders->registers = (holders->registers & ~(1U << reg)) | (uint32_t)gets_value << reg;
    if (holders->slot.base == reg)
        holders->in_slot = false;
}

static void write_operand(struct holders *holders, struct operand operand, bool gets_value)
{
    if (operand.reg != NO_REGISTER) {
        write_register(holders, operand.reg, gets_value);
    } else if (operand.is_slot && (gets_value || holds(holders, operand))) {
        holders->in_slot = gets_value;
        holders->slot = operand.slot;
    }
}

/* Applies all but a jump's effect. Returns false if the path ends here. */
static bool apply(struct holders *holders, const struct instruction *instruction)
{
    struct operand reg = instruction->reg, rm = instruction->rm;
    bool wide = instruction->wide;
    switch (instruction->effect) {
    case COPIES_TO_REG:
        write_operand(holders, reg, wide && holds(holders, rm));
        return true;
    case COPIES_TO_RM:
        write_operand(holders, rm, wide && holds(holders, reg));
        return true;
    case TESTS:
        holders->compared = wide && reg.reg == rm.reg && holds(holders, reg);
        return true;
    case ARITHMETIC:
        if (instruction->extension == CMP_EXTENSION) {
            holders->compared = wide && instruction->immediate == 0 && holds(holders, rm);
            return true;
        }
        write_operand(holders, rm, false);
        break;
    case WRITES_VECTOR_RM:
        if (rm.reg == NO_REGISTER)
            write_operand(holders, rm, false);
        break;
    case WRITES_RM:
        write_operand(holders, rm, false);
        break;
    case POPS:
        write_register(holders, FLOW_RSP, false);
        write_operand(holders, reg, false);
        break;
    case WRITES_REG:
    case LOADS_IMMEDIATE:
        write_operand(holders, reg, false);
        break;
    case LEAVES:
        write_register(holders, FLOW_RSP, false);
        write_register(holders, FLOW_RBP, false);
        break;
    case INDIRECT:
    case CALLS:
        if (instruction->effect == INDIRECT && instruction->extension != CALL_EXTENSION)
            return false;
        holders->registers &= CALLEE_SAVED;
        break;
    case PUSHES:
    case RETURNS:
        return false;
    default:
        break;
    }
    holders->compared = false;
    return true;
}

bool follow_result(const struct flow_client *client, uint64_t return_address)
{
    enum { IF_ZERO = 4, IF_NOT_ZERO = 5 };
    struct holders paths[MAX_PATHS] = { { .address = return_address, .registers = 1 << FLOW_RAX } };
    size_t path_count = 1;
    bool returned = false;
    for (int step = 0; step < MAX_STEPS && path_count > 0; step++) {
        struct holders holders = paths[--path_count];
        struct instruction instruction;
        size_t size;
        const uint8_t *code = client->code(client->context, holders.address, &size);
        if (!code || (!holders.registers && !holders.in_slot))
            continue;
        client->visit(client->context, &holders);
        if (!decode(code, size, &instruction))
            continue;
        returned |= instruction.effect == RETURNS && (holders.registers & 1 << FLOW_RAX);

        /* The path on which the allocation failed ends in a call that does not return. */
        unsigned condition = holders.compared ? instruction.opcode & 0xf : 0;
        bool branches = instruction.effect == BRANCHES;
        bool jumps = instruction.effect == JUMPS || (branches && condition != IF_ZERO);
        bool goes_on = instruction.effect != JUMPS && !(branches && condition == IF_NOT_ZERO);
        if (!apply(&holders, &instruction))
            continue;
        holders.address += instruction.length;
        if (goes_on)
            paths[path_count++] = holders;
        holders.address += (uint64_t)instruction.immediate;
        if (jumps && instruction.immediate > 0 && path_count < MAX_PATHS)
            paths[path_count++] = holders;
    }
    return returned;
}

static enum step_kind kind_of(const struct instruction *instruction)
{
    bool is_local = instruction->rm.reg != NO_REGISTER || instruction->rm.is_slot;
    switch (instruction->effect) {
    case ARITHMETIC:
        return is_local || instruction->extension == CMP_EXTENSION ? STEP_QUIET : STEP_ACTS;
    case WRITES_RM:
    case WRITES_VECTOR_RM:
    case COPIES_TO_RM:
        return is_local ? STEP_QUIET : STEP_ACTS;
    case INDIRECT:
    case CALLS:
        return STEP_ACTS;
    case RETURNS:
        return STEP_RETURNS;
    case JUMPS:
        return STEP_JUMPS;
    case BRANCHES:
        return STEP_BRANCHES;
    default:
        return STEP_QUIET;
    }
}

struct flow_step flow_step(const uint8_t *code, size_t size, uint64_t address)
{
    struct instruction instruction;
    if (!code || !decode(code, size, &instruction))
        return (struct flow_step){ .kind = STEP_ACTS };
    uint64_t next = address + instruction.length;
    return (struct flow_step){ kind_of(&instruction), next,
                               next + (uint64_t)instruction.immediate };
}
