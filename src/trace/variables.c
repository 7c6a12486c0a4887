#include "trace/variables.h"

#include "report/symbols/fields.h"

#include <dwarf.h>

enum { MAX_PIECES = 16, MAX_STACK = 8, LARGEST_VARIABLE = 1 << 20, LARGEST_PACKED = 128 };

/* Part of a variable: in memory at `number`, or with the value `number`. */
struct piece {
    enum { PIECE_UNKNOWN, PIECE_MEMORY, PIECE_VALUE } kind;
    uint64_t number, offset, size;
};

struct location {
    struct piece pieces[MAX_PIECES];
    size_t count;
    bool is_optimised;
};

struct context {
    struct tracee *tracee;
    const struct live_frame *frame;
    struct code_point point;
    uint64_t frame_base; /* or 0 */
};

struct evaluation {
    const struct context *context;
    uint64_t stack[MAX_STACK];
    size_t depth;
    bool is_value, has_failed;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    evaluation->has_failed |= evaluation->depth == MAX_STACK;
    if (!evaluation->has_failed)
        evaluation->stack[evaluation->depth++] = value;
}

static uint64_t pop(struct evaluation *evaluation)
{
    evaluation->has_failed |= evaluation->depth == 0;
    return evaluation->has_failed ? 0 : evaluation->stack[--evaluation->depth];
}

static void push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    const struct live_frame *frame = evaluation->context->frame;
    evaluation->has_failed |= number >= machine.register_count || !(frame->known >> number & 1);
    if (!evaluation->has_failed)
        push(evaluation, frame->general[number] + offset);
}

/* Only what compilers use to say where a pointer is. Anything else leaves the place unknown. */
static void apply(struct evaluation *evaluation, const Dwarf_Op *operation)
{
    const struct context *context = evaluation->context;
    switch (operation->atom) {
    case DW_OP_reg0 ... DW_OP_reg31:
        push_register(evaluation, operation->atom - DW_OP_reg0, 0);
        evaluation->is_value = true;
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(evaluation, operation->atom - DW_OP_breg0, operation->number);
        break;
    case DW_OP_lit0 ... DW_OP_lit31:
        push(evaluation, operation->atom - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(evaluation, operation->number);
        break;
    case DW_OP_fbreg:
        evaluation->has_failed |= !context->frame_base;
        push(evaluation, context->frame_base + operation->number);
        break;
    case DW_OP_call_frame_cfa:
        push(evaluation, context->frame->top);
        break;
    case DW_OP_plus_uconst:
        push(evaluation, pop(evaluation) + operation->number);
        break;
    case DW_OP_plus:
    case DW_OP_minus: {
        uint64_t right = pop(evaluation), left = pop(evaluation);
        push(evaluation, operation->atom == DW_OP_plus ? left + right : left - right);
        break;
    }
    case DW_OP_deref:
        push(evaluation, tracee_word(context->tracee, pop(evaluation)));
        break;
    case DW_OP_stack_value:
        evaluation->is_value = true;
        break;
    default:
        evaluation->has_failed = true;
    }
}

static struct piece evaluate(const struct context *context, const Dwarf_Op *operations,
                             size_t count)
{
    /* The address of a string or a function is another value, whichever it is. */
    if (count == 2 && operations[0].atom == DW_OP_addr && operations[1].atom == DW_OP_stack_value)
        return (struct piece){ .kind = PIECE_VALUE };
    struct evaluation evaluation = { .context = context };
    for (size_t i = 0; i < count; i++)
        apply(&evaluation, &operations[i]);
    uint64_t number = pop(&evaluation);
    if (evaluation.has_failed)
        return (struct piece){ .kind = PIECE_UNKNOWN };
    return (struct piece){ evaluation.is_value ? PIECE_VALUE : PIECE_MEMORY, .number = number };
}

static size_t read_expression(const struct context *context, Dwarf_Attribute *attribute,
                              Dwarf_Op **operations)
{
    size_t count;
    Dwarf_Addr address = context->point.address - context->point.info->dwarf_bias;
    return dwarf_getlocation_addr(attribute, address, operations, &count, 1) == 1 ? count : 0;
}

static struct context context_of(struct subject *subject, const struct live_frame *frame)
{
    struct context context = { subject->tracee, frame,
                               .point = subject_point(subject, frame_instruction(frame)) };
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    if (context.point.scope &&
        dwarf_attr(&scope_outermost(context.point.scope)->die, DW_AT_frame_base, &attribute)) {
        size_t count = read_expression(&context, &attribute, &operations);
        context.frame_base = evaluate(&context, operations, count).number;
    }
    return context;
}

static uint64_t size_of_type(Dwarf_Die *variable)
{
    Dwarf_Die type;
    Dwarf_Word size;
    int tag = die_type(variable, &type);
    if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
        return MACHINE_WORD;
    return tag && dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

static struct location locate(const struct context *context, Dwarf_Die *variable)
{
    struct location location = { .is_optimised = true };
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    if (!dwarf_attr(variable, DW_AT_location, &attribute))
        return location;
    location.is_optimised = dwarf_whatform(&attribute) != DW_FORM_exprloc;
    size_t count = read_expression(context, &attribute, &operations), first = 0;
    uint64_t offset = 0;
    for (size_t i = 0; i < count && location.count < MAX_PIECES; i++) {
        bool is_piece = operations[i].atom == DW_OP_piece;
        if (!is_piece && i + 1 < count)
            continue;
        struct piece piece = evaluate(context, operations + first, i - first + !is_piece);
        piece.offset = offset;
        piece.size = is_piece ? operations[i].number : size_of_type(variable);
        location.pieces[location.count++] = piece;
        offset += piece.size;
        first = i + 1;
    }
    return location;
}

static bool is_variable(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_variable || dwarf_tag(die) == DW_TAG_formal_parameter;
}

static bool is_in_frame(const struct live_frame *frame, const struct piece *piece)
{
    return piece->number + machine.red_zone >= frame->sp &&
           piece->number < frame->top + LARGEST_VARIABLE;
}

static bool find_word(struct quarry *quarry, const struct context *context, Dwarf_Die *die,
                      struct variable *variable)
{
    struct location location = locate(context, die);
    *variable = (struct variable){ *die, .is_optimised = location.is_optimised };
    for (size_t i = 0; i < location.count; i++) {
        const struct piece *piece = &location.pieces[i];
        variable->offset = piece->offset;
        if (piece->kind == PIECE_VALUE && piece->size >= MACHINE_WORD &&
            quarry_is_at(quarry, piece->number))
            return true;
        if (piece->kind != PIECE_MEMORY || !is_in_frame(context->frame, piece))
            continue;
        /* A struct with a pointer in it has such a size only if it is packed. */
        Dwarf_Die type;
        bool is_packed = piece->size % MACHINE_WORD != 0 && piece->size < LARGEST_PACKED &&
                         die_type(die, &type) == DW_TAG_structure_type;
        uint64_t stride = is_packed ? 1 : MACHINE_WORD;
        for (uint64_t at = 0; at + MACHINE_WORD <= piece->size && at < LARGEST_VARIABLE;
             at += stride)
            if (quarry_is_at(quarry, tracee_word(context->tracee, piece->number + at))) {
                variable->offset += at;
                variable->slot = piece->number + at;
                return true;
            }
    }
    return false;
}

static bool may_be_left_over(const struct context *context, struct variable *variable)
{
    Dwarf_Die type;
    int tag = die_type(&variable->die, &type), line;
    while (tag == DW_TAG_array_type)
        tag = die_type(&type, &type);
    if (tag == DW_TAG_base_type && (dwarf_bytesize(&type) < MACHINE_WORD || variable->slot))
        return true;
    return variable->slot && !variable->is_optimised &&
           scope_function(variable->scope) == scope_function(context->point.scope) &&
           dwarf_tag(&variable->die) == DW_TAG_variable &&
           dwarf_decl_line(&variable->die, &line) == 0 && line > point_line(context->point);
}

struct variable variables_find_holder(struct quarry *quarry, const struct live_frame *frame,
                                      bool is_wary)
{
    struct context context = context_of(quarry->subject, frame);
    struct variable outermost = { 0 }, found;
    Dwarf_Die die;
    for (struct code_scope *scope = context.point.scope; scope; scope = scope->outer)
        die_each_child(&die, &scope->die) {
            if (!is_variable(&die) || !find_word(quarry, &context, &die, &found))
                continue;
            found.scope = scope;
            if (!is_wary || !may_be_left_over(&context, &found)) {
                outermost = found;
                break;
            }
        }
    return outermost;
}

enum variable_state variable_examine(struct quarry *quarry, const struct live_frame *frame,
                                     struct variable *variable)
{
    struct context context = context_of(quarry->subject, frame);
    if (!scope_is_within(context.point.scope, variable->scope))
        return VARIABLE_OUT_OF_SCOPE;
    struct location location = locate(&context, &variable->die);
    variable->slot = 0;
    for (size_t i = 0; i < location.count; i++) {
        struct piece piece = location.pieces[i];
        if (variable->offset - piece.offset >= piece.size || piece.kind == PIECE_UNKNOWN)
            continue;
        if (piece.kind == PIECE_MEMORY) {
            variable->slot = piece.number + variable->offset - piece.offset;
            piece.number = tracee_word(context.tracee, variable->slot);
        }
        return quarry_is_at(quarry, piece.number) ? VARIABLE_HOLDS : VARIABLE_HOLDS_OTHER;
    }
    return VARIABLE_HAS_NO_PLACE;
}

const char *variable_name(struct pool *pool, struct variable *variable)
{
    Dwarf_Die type;
    const char *name = dwarf_diename(&variable->die);
    if (!name)
        return NULL;
    name = pool_string(pool, name);
    const char *member = die_type(&variable->die, &type)
                             ? name_member(pool, name, true, type, variable->offset)
                             : NULL;
    return member ? member : name;
}

bool variables_each_pointer(struct subject *subject, const struct live_frame *frame,
                            bool (*visit)(void *context, Dwarf_Die *variable, uint64_t value),
                            void *visit_context)
{
    struct context context = context_of(subject, frame);
    Dwarf_Die die, type;
    for (struct code_scope *scope = context.point.scope; scope; scope = scope->outer)
        die_each_child(&die, &scope->die) {
            int tag = is_variable(&die) ? die_type(&die, &type) : 0;
            if (tag != DW_TAG_pointer_type && tag != DW_TAG_reference_type)
                continue;
            struct piece piece = locate(&context, &die).pieces[0];
            if (piece.kind != PIECE_UNKNOWN &&
                visit(visit_context, &die,
                      piece.kind == PIECE_VALUE ? piece.number
                                                : tracee_word(context.tracee, piece.number)))
                return true;
        }
    return false;
}

register_set function_results(struct code_scope *function)
{
    uint64_t size = size_of_type(&function->die);
    return size == MACHINE_WORD       ? machine.word_result
           : size == 2 * MACHINE_WORD ? machine.pair_result
                                      : 0;
}
