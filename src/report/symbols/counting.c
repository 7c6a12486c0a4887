#include "report/symbols/counting.h"

#include "report/symbols/result_flow.h"

#include <dwarf.h>
#include <string.h>

enum { MOST_STEPS = 100, LONGEST_INSTRUCTION = 15, SHORT_JUMP = 2, LONG_JUMP = 5 };

/* One function of the stack, inlined or not. */
struct call {
    struct debug_info *info;
    struct code_scope *function;
    uint64_t after; /* the address past its call, or past the change of the count */
};

static struct flow_step step_at(const struct call *call, uint64_t address)
{
    size_t size = 0;
    const uint8_t *code = debug_info_code(call->info, address, &size);
    return flow_step(code, size, address);
}

static bool is_inside(const struct call *call, uint64_t address)
{
    const struct code_scope *scope = debug_info_scope(call->info, address);
    while (scope && scope != call->function)
        scope = scope->outer;
    return scope != NULL;
}

static bool is_tail_call(const struct call *call, struct flow_step step)
{
    return step.kind == STEP_JUMPS && debug_info_function(call->info, step.target) !=
                                          debug_info_function(call->info, call->after - 1);
}

static bool does_nothing_else(const struct call *call)
{
    Dwarf_Addr base, start, end, bias = call->info->dwarf_bias;
    size_t steps = 0;
    for (ptrdiff_t range = 0;
         (range = dwarf_ranges(&call->function->die, range, &base, &start, &end)) > 0;)
        for (uint64_t at = start + bias; at < end + bias;) {
            struct flow_step step = step_at(call, at);
            /* An atomic change is not decoded, so it is known by where it must end. */
            if (!step.next && at < call->after && call->after - at <= LONGEST_INSTRUCTION)
                step.next = call->after;
            if (++steps > MOST_STEPS ||
                (step.next != call->after && (step.kind == STEP_ACTS || is_tail_call(call, step))))
                return false;
            at = step.next;
        }
    return true;
}

/* The frame of a tail call has been put back with an address in or just past its jump. */
static bool does_nothing_after(const struct call *call)
{
    if (is_tail_call(call, step_at(call, call->after - LONG_JUMP)) ||
        is_tail_call(call, step_at(call, call->after - SHORT_JUMP)) ||
        is_tail_call(call, step_at(call, call->after - 1)))
        return true;
    uint64_t at = call->after;
    for (size_t steps = 0; steps < MOST_STEPS; steps++) {
        struct flow_step step = step_at(call, at);
        if (step.kind == STEP_RETURNS || (call->function->outer && !is_inside(call, at)))
            return true;
        if ((step.kind != STEP_QUIET && step.kind != STEP_JUMPS) || is_tail_call(call, step))
            break;
        at = step.kind == STEP_JUMPS ? step.target : step.next;
    }
    return false;
}

/* The struct that a function returns, or returns a pointer to. */
static bool result_type(struct code_scope *function, Dwarf_Die *type)
{
    Dwarf_Die origin = die_origin(&function->die);
    int tag = die_type(&origin, type);
    if (tag == DW_TAG_pointer_type)
        tag = die_type(type, type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Each unit has its own copy of a type, which may have no name, or no members. */
static bool is_same_type(Dwarf_Die *one, Dwarf_Die *other)
{
    const char *name = dwarf_diename(one), *other_name = dwarf_diename(other);
    if (name || other_name)
        return name && other_name && strcmp(name, other_name) == 0;
    return dwarf_bytesize(one) == dwarf_bytesize(other) &&
           die_number(one, DW_AT_decl_line) == die_number(other, DW_AT_decl_line);
}

/* `inner` is the helper that it called, or NULL. A function that only calls a helper, and returns
 * nothing, keeps the reference. */
static bool is_helper(const struct call *call, struct code_scope *inner)
{
    Dwarf_Die type, inner_type;
    if (!inner)
        return does_nothing_else(call);
    if (!result_type(call->function, &type))
        return false;
    return result_type(inner, &inner_type)
               ? is_same_type(&type, &inner_type) && does_nothing_after(call)
               : does_nothing_else(call);
}

size_t count_helpers(const struct stack *stack, debug_info_finder *info_of, void *context)
{
    size_t count = 0;
    struct code_scope *inner = NULL;
    for (size_t f = 0; f < stack_depth(stack); f++) {
        const struct frame *frame = stack->frames[f];
        struct call call = { info_of(context, frame->module), .after = frame->offset };
        struct code_scope *scope = call.info ? debug_info_scope(call.info, call.after - 1) : NULL;
        if (!scope)
            break;
        for (; scope; scope = scope->outer) {
            if (scope->outer && !scope->inlining)
                continue;
            call.function = scope;
            if (!is_helper(&call, inner))
                return count;
            inner = scope;
            count++;
        }
    }
    return count;
}
