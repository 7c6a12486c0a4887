/* Runs DWARF call frame instructions, for the few registers that unwinding needs. */
#include "backtrace/rule.h"

#include "backtrace/fde.h"

#include <dwarf.h>

enum { RBX = 3, RBP = 6, RSP = 7, RETURN_ADDRESS = 16 }; /* DWARF's numbers */
enum { MAX_REMEMBERED = 4, OPERAND_MASK = 0x3f };

enum __attribute__((packed)) place_kind { UNCHANGED, AT_CFA, AT_RBP, ELSEWHERE };

struct place {
    enum place_kind kind;
    int16_t offset;
};

struct row {
    int32_t cfa_offset;
    enum rule_kind cfa_kind;
    struct place rbx, rbp, return_address, ignored;
};

struct machine {
    const struct fde *fde;
    uintptr_t location, target;
    struct row row, initial, remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static struct place *place_of(struct row *row, uint64_t number)
{
    switch (number) {
    case RBX:
        return &row->rbx;
    case RBP:
        return &row->rbp;
    case RETURN_ADDRESS:
        return &row->return_address;
    default:
        return &row->ignored;
    }
}

static void save(struct row *row, uint64_t number, enum place_kind kind, int64_t offset)
{
    bool fits = offset == (int16_t)offset && offset % 8 == 0;
    *place_of(row, number) = (struct place){ fits ? kind : ELSEWHERE, (int16_t)offset };
}

static void restore(struct machine *machine, uint64_t number)
{
    *place_of(&machine->row, number) = *place_of(&machine->initial, number);
}

static enum rule_kind kind_from(uint64_t number)
{
    return number == RSP   ? RULE_FROM_RSP
           : number == RBP ? RULE_FROM_RBP
           : number == RBX ? RULE_FROM_RBX
                           : RULE_OUTERMOST;
}

/* Compilers use an expression for a realigned frame, and linkers for the PLT. */
static void define_cfa_by_expression(struct machine *machine, struct reader expression)
{
    struct row *row = &machine->row;
    uint8_t first = read_next(&expression);
    row->cfa_offset = (int32_t)read_signed(&expression);
    uint8_t second = read_next(&expression);
    row->cfa_kind = RULE_OUTERMOST;
    if (first == DW_OP_breg0 + RBP && second == DW_OP_deref && expression.at == expression.end) {
        row->cfa_kind = RULE_REALIGNED;
    } else if (first == DW_OP_breg0 + RSP && second == DW_OP_breg0 + RETURN_ADDRESS &&
               read_fixed(&expression, 3) == (DW_OP_lit15 << 8 | DW_OP_and << 16)) {
        /* From this byte of each 16-byte stub onward, one more word has been pushed. */
        unsigned pushed_from = read_next(&expression) - (unsigned)DW_OP_lit0;
        row->cfa_kind = RULE_FROM_RSP;
        row->cfa_offset += machine->target % 16 >= pushed_from ? 8 : 0;
    }
}

static void save_by_expression(struct row *row, uint64_t number, struct reader expression)
{
    bool from_rbp = read_next(&expression) == DW_OP_breg0 + RBP;
    int64_t offset = read_signed(&expression);
    save(row, number, from_rbp && expression.at == expression.end ? AT_RBP : ELSEWHERE, offset);
}

static struct reader read_block(struct reader *program)
{
    return read_take(program, read_unsigned(program));
}

static int64_t read_factored(const struct machine *machine, struct reader *program, bool is_signed)
{
    return (int64_t)(read_leb128(program, is_signed) * (uint64_t)machine->fde->data_alignment);
}

/* The instructions whose first operand is a register. False if `opcode` is not one. */
static bool execute_on_register(struct machine *machine, uint8_t opcode, struct reader *program)
{
    struct row *row = &machine->row;
    uint64_t number = read_unsigned(program);
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        save(row, number, AT_CFA,
             read_factored(machine, program, opcode == DW_CFA_offset_extended_sf));
        return true;
    case DW_CFA_restore_extended:
        restore(machine, number);
        return true;
    case DW_CFA_same_value:
        save(row, number, UNCHANGED, 0);
        return true;
    case DW_CFA_expression:
        save_by_expression(row, number, read_block(program));
        return true;
    case DW_CFA_def_cfa:
        row->cfa_offset = (int32_t)read_unsigned(program);
        row->cfa_kind = kind_from(number);
        return true;
    case DW_CFA_def_cfa_sf:
        row->cfa_offset = (int32_t)read_factored(machine, program, true);
        row->cfa_kind = kind_from(number);
        return true;
    case DW_CFA_def_cfa_register:
        row->cfa_kind = kind_from(number);
        return true;
    case DW_CFA_val_expression:
        read_block(program);
        break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        read_unsigned(program);
        break;
    case DW_CFA_undefined:
        break;
    default:
        return false;
    }
    save(row, number, ELSEWHERE, 0);
    return true;
}

static bool execute(struct machine *machine, struct reader *program)
{
    struct row *row = &machine->row;
    uint8_t opcode = read_next(program), operand = opcode & OPERAND_MASK;
    switch (opcode > OPERAND_MASK ? opcode - operand : opcode) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc:
        machine->location += operand * machine->fde->code_alignment;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location += read_fixed(program, (size_t)1 << (opcode - DW_CFA_advance_loc1)) *
                             machine->fde->code_alignment;
        return true;
    case DW_CFA_offset:
        save(row, operand, AT_CFA, read_factored(machine, program, false));
        return true;
    case DW_CFA_restore:
        restore(machine, operand);
        return true;
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = (int32_t)read_unsigned(program);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = (int32_t)read_factored(machine, program, true);
        return true;
    case DW_CFA_def_cfa_expression:
        define_cfa_by_expression(machine, read_block(program));
        return true;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = *row;
        return true;
    case DW_CFA_restore_state:
        if (machine->remembered_count == 0)
            return false;
        *row = machine->remembered[--machine->remembered_count];
        return true;
    case DW_CFA_GNU_args_size:
        read_unsigned(program);
        return true;
    default:
        return execute_on_register(machine, opcode, program);
    }
}

static bool run(struct machine *machine, struct reader program)
{
    while (program.at < program.end && machine->location <= machine->target)
        if (!execute(machine, &program))
            return false;
    return true;
}

static int16_t saved_offset(struct place place, enum rule_kind kind)
{
    if (place.kind == (kind == RULE_REALIGNED ? AT_RBP : AT_CFA))
        return place.offset;
    return place.kind == UNCHANGED ? SAVED_UNCHANGED : SAVED_NOWHERE;
}

struct unwind_rule rule_from_fde(const struct fde *fde, uintptr_t instruction)
{
    if (fde->is_signal_frame)
        return (struct unwind_rule){ .kind = RULE_SIGNAL };

    struct machine machine = { .fde = fde, .location = fde->function, .target = instruction };
    const struct row *row = &machine.row;
    bool understood = run(&machine, fde->common_program);
    machine.initial = *row;
    if (!understood || !run(&machine, fde->program) || row->return_address.kind != AT_CFA ||
        row->return_address.offset != -8)
        return (struct unwind_rule){ .kind = RULE_OUTERMOST };
    return (struct unwind_rule){ row->cfa_offset, saved_offset(row->rbp, row->cfa_kind),
                                 saved_offset(row->rbx, row->cfa_kind), row->cfa_kind };
}

struct unwind_rule rule_find(uintptr_t instruction, const uint8_t *eh_frame_header, uintptr_t start,
                             uintptr_t end)
{
    struct fde fde;
    if (!fde_find(&fde, instruction, (uintptr_t)eh_frame_header, (struct reader){ start, end }))
        return (struct unwind_rule){ 16, -16, SAVED_NOWHERE, RULE_GUESSED };
    return rule_from_fde(&fde, instruction);
}
