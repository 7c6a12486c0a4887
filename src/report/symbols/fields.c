#include "report/symbols/fields.h"

#include "report/symbols/result_flow.h"

#include <dwarf.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 16 };

struct search {
    struct debug_info *info;
    struct code_scope *function;
    uint64_t block_size;
    /* The largest structure that the block is known to start with. */
    Dwarf_Die type;
    const char *keyword, *name;
    uint64_t size;
    bool ambiguous;
};

static bool is_structure(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static const char *keyword_of(Dwarf_Die *structure)
{
    return dwarf_tag(structure) == DW_TAG_class_type ? "class " : "struct ";
}

static uint64_t type_size(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

/* A structure without a tag goes by its typedef. */
static const char *typedef_name(Dwarf_Die *pointer)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type = *pointer;
    for (int i = 0; i < MAX_NESTING && !dwarf_diename(&type); i++)
        if (!dwarf_formref_die(dwarf_attr(&type, DW_AT_type, &attribute), &type))
            return NULL;
    return dwarf_diename(&type);
}

/* Takes note of a variable that holds the block, or a function that returns it. */
static void consider(struct search *search, Dwarf_Die *holder, uint64_t least_size)
{
    Dwarf_Die pointer, type;
    if (die_type(holder, &pointer) != DW_TAG_pointer_type ||
        !is_structure(die_type(&pointer, &type)))
        return;
    const char *tag = dwarf_diename(&type), *name = tag ? tag : typedef_name(&pointer);
    uint64_t size = type_size(&type);
    if (!name || size == 0 || size < least_size || size < search->size || size > search->block_size)
        return;
    if (search->name && size == search->size) {
        search->ambiguous |= strcmp(name, search->name) != 0;
        return;
    }
    search->type = type;
    search->keyword = tag ? keyword_of(&type) : "";
    search->name = name;
    search->size = size;
    search->ambiguous = false;
}

static const Dwarf_Op *single_operation(Dwarf_Die *die, unsigned name, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    bool found = dwarf_getlocation_addr(dwarf_attr(die, name, &attribute), address, &operations,
                                        &count, 1) == 1;
    return found && count == 1 ? operations : NULL;
}

static bool canonical_frame_address(const struct search *search, uint64_t address,
                                    struct stack_slot *slot)
{
    Dwarf_Addr bias;
    Dwarf_CFI *rules = dwfl_module_eh_cfi(search->info->module, &bias);
    Dwarf_Frame *frame;
    if (!rules || dwarf_cfi_addrframe(rules, address - bias, &frame) != 0)
        return false;
    Dwarf_Op *rule;
    size_t count;
    bool found =
        dwarf_frame_cfa(frame, &rule, &count) == 0 && count == 1 && rule->atom == DW_OP_bregx;
    if (found)
        *slot = (struct stack_slot){ (unsigned)rule->number, (int64_t)rule->number2 };
    free(frame);
    return found;
}

static bool frame_base(const struct search *search, uint64_t address, struct stack_slot *slot)
{
    const Dwarf_Op *base = single_operation(&search->function->die, DW_AT_frame_base,
                                            address - search->info->dwarf_bias);
    if (base && base->atom == DW_OP_call_frame_cfa)
        return canonical_frame_address(search, address, slot);
    if (!base || (base->atom != DW_OP_reg6 && base->atom != DW_OP_reg7))
        return false;
    *slot = (struct stack_slot){ (unsigned)base->atom - DW_OP_reg0, 0 };
    return true;
}

static bool variable_holds(const struct search *search, Dwarf_Die *variable,
                           const struct holders *holders)
{
    const Dwarf_Op *location =
        single_operation(variable, DW_AT_location, holders->address - search->info->dwarf_bias);
    if (!location)
        return false;
    if (location->atom >= DW_OP_reg0 && location->atom < DW_OP_reg0 + FLOW_REGISTERS)
        return holders->registers >> (location->atom - DW_OP_reg0) & 1;
    struct stack_slot slot = { (unsigned)location->atom - DW_OP_breg0, 0 };
    if (location->atom == DW_OP_fbreg && !frame_base(search, holders->address, &slot))
        return false;
    slot.displacement = (int64_t)((uint64_t)slot.displacement + location->number);
    return holders_have_slot(holders, slot);
}

static bool is_variable(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_variable || dwarf_tag(die) == DW_TAG_formal_parameter;
}

static void consider_variables(struct search *search, struct code_scope *scope,
                               const struct holders *holders)
{
    Dwarf_Die die;
    for (; scope; scope = scope->outer)
        die_each_child(&die, &scope->die)
            if (is_variable(&die) && variable_holds(search, &die, holders))
                consider(search, &die, 0);
}

static void visit(void *context, const struct holders *holders)
{
    struct search *search = context;
    consider_variables(search, debug_info_scope(search->info, holders->address), holders);
}

static const uint8_t *code_in_function(void *context, uint64_t address, size_t *size)
{
    const struct search *search = context;
    return debug_info_function(search->info, address) == search->function
               ? debug_info_code(search->info, address, size)
               : NULL;
}

/* A constructor that ends in a tail call to malloc has no frame, but its caller names it. */
static void consider_callee(struct search *search, struct code_scope *scope, uint64_t address)
{
    Dwarf_Die call, callee;
    Dwarf_Attribute attribute;
    Dwarf_Addr returns_to;
    for (; scope; scope = scope->outer)
        die_each_child(&call, &scope->die)
            if (dwarf_formaddr(dwarf_attr(&call, DW_AT_call_return_pc, &attribute), &returns_to) ==
                    0 &&
                returns_to + search->info->dwarf_bias == address &&
                dwarf_formref_die(dwarf_attr(&call, DW_AT_call_origin, &attribute), &callee))
                consider(search, &callee, 0);
}

/* An inlined `return malloc(sizeof (struct node));` leaves neither a variable nor a return. With
 * no pointer of its own, such a function has no other block to return. */
static void consider_inlined_constructor(struct search *search, struct code_scope *scope)
{
    if (!scope || dwarf_tag(&scope->die) != DW_TAG_inlined_subroutine)
        return;
    Dwarf_Die function = die_origin(&scope->die), die, type;
    die_each_child(&die, &function)
        if (!is_variable(&die) || die_type(&die, &type) != DW_TAG_base_type)
            return;
    consider(search, &function, search->block_size);
}

/* The member that covers the offset, which becomes relative to it. */
static bool find_member(Dwarf_Die *structure, uint64_t *offset, Dwarf_Die *member)
{
    Dwarf_Die type;
    die_each_child(member, structure) {
        int tag = dwarf_tag(member);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            !dwarf_hasattr(member, DW_AT_data_member_location))
            continue;
        uint64_t start = die_number(member, DW_AT_data_member_location);
        int type_tag = die_type(member, &type);
        uint64_t size = type_tag ? type_size(&type) : 0;
        bool is_flexible = type_tag == DW_TAG_array_type && size == 0;
        bool is_empty = is_structure(type_tag) && size == 1;
        if (*offset >= start && !is_empty && (is_flexible || *offset - start < size)) {
            *offset -= start;
            return true;
        }
    }
    return false;
}

static bool is_one_dimensional(Dwarf_Die *array)
{
    Dwarf_Die dimension;
    return dwarf_child(array, &dimension) == 0 && dwarf_siblingof(&dimension, &dimension) != 0;
}

/* libstdc++ keeps an object in raw storage, whose template argument is the object's type. That is
 * where make_shared and the containers put the user's own fields. */
static bool find_stored_type(Dwarf_Die *storage, Dwarf_Die *type)
{
    const char *name = dwarf_diename(storage);
    Dwarf_Die parameter, stored;
    if (!name || fnmatch("__aligned_*buf*<*", name, 0) != 0)
        return false;
    die_each_child(&parameter, storage)
        if (dwarf_tag(&parameter) == DW_TAG_template_type_parameter &&
            is_structure(die_type(&parameter, &stored)) && dwarf_diename(&stored)) {
            *type = stored;
            return true;
        }
    return false;
}

/* Which member of a union is in use is not known, so the path stops at the union. */
const char *name_member(struct pool *pool, const char *path, bool is_named, Dwarf_Die type,
                        uint64_t offset)
{
    Dwarf_Die member;
    int tag = dwarf_tag(&type);
    for (int depth = 0; depth < MAX_NESTING; depth++) {
        if (is_structure(tag) && find_stored_type(&type, &type)) {
            path = pool_format(pool, "%s%s", keyword_of(&type), dwarf_diename(&type));
            is_named = false;
        } else if (is_structure(tag) && find_member(&type, &offset, &member)) {
            const char *name = dwarf_diename(&member);
            bool is_the_librarys = name && strncmp(name, "_M_", 3) == 0;
            if (name && !is_the_librarys) {
                path = pool_format(pool, "%s.%s", path, name);
                is_named = true;
            }
            tag = die_type(&member, &type);
        } else if (tag == DW_TAG_array_type && is_one_dimensional(&type)) {
            tag = die_type(&type, &type);
            uint64_t size = tag ? type_size(&type) : 0;
            if (size == 0)
                return NULL;
            path = pool_format(pool, "%s[%" PRIu64 "]", path, offset / size);
            offset %= size;
        } else {
            bool is_word = tag && !is_structure(tag) && offset == 0 && type_size(&type) == 8;
            return is_named && (is_word || tag == DW_TAG_union_type) ? path : NULL;
        }
    }
    return NULL;
}

const char *name_field_through(struct pool *pool, Dwarf_Die *pointer, uint64_t offset,
                               uint64_t size, bool may_be_array)
{
    struct search search = { .block_size = size };
    consider(&search, pointer, 0);
    if (!search.name)
        return NULL;
    const char *path = pool_format(pool, "%s%s", search.keyword, search.name);
    const char *field = name_member(pool, path, false, search.type, offset);
    return field || !may_be_array || size % search.size != 0
               ? field
               : name_member(pool, path, false, search.type, offset % search.size);
}

const char *find_field(struct pool *pool, struct debug_info *info, uint64_t return_address,
                       const struct edge *edge, bool *returned)
{
    struct code_scope *scope = debug_info_scope(info, return_address - 1);
    struct search search = { .info = info,
                             .function = debug_info_function(info, return_address - 1),
                             .block_size = edge->block_size };
    *returned =
        follow_result(&(struct flow_client){ code_in_function, visit, &search }, return_address);
    consider_callee(&search, scope, return_address);
    if (*returned && search.function)
        consider(&search, &search.function->die, 0);
    if (!search.name)
        consider_inlined_constructor(&search, scope);
    if (!search.name || search.ambiguous)
        return NULL;
    return name_member(pool, pool_format(pool, "%s%s", search.keyword, search.name), false,
                       search.type, edge->offset);
}

/* The type that a variable or a function's result points to, or false for void and the rest. */
static bool find_pointee(Dwarf_Die *holder, Dwarf_Die *type)
{
    return die_type(holder, type) == DW_TAG_pointer_type && die_type(type, type) != 0;
}

/* A structure may be returned as its bytes, as a string is after its header. Types of two units
 * compare by name. */
static bool cannot_return(Dwarf_Die *function, Dwarf_Die *holder)
{
    Dwarf_Die returned, held;
    if (!find_pointee(function, &returned) || !find_pointee(holder, &held) ||
        (type_size(&returned) == 1 && dwarf_tag(&held) != DW_TAG_pointer_type))
        return false;
    return dwarf_tag(&returned) != dwarf_tag(&held) ||
           strcmp(dwarf_diename(&returned) ?: "", dwarf_diename(&held) ?: "") != 0;
}

struct receivers {
    struct search search;        /* first, for code_in_function */
    struct code_scope *function; /* the innermost at the call, inlined or not */
    bool has_fitting, has_other; /* variables that it could return, and that it could not */
};

static struct code_scope *enclosing_function(struct code_scope *scope)
{
    while (scope && scope->outer && !scope->inlining)
        scope = scope->outer;
    return scope;
}

static void visit_receivers(void *context, const struct holders *holders)
{
    struct receivers *receivers = context;
    struct code_scope *scope = debug_info_scope(receivers->search.info, holders->address);
    Dwarf_Die die, type;
    for (; scope && enclosing_function(scope) == receivers->function; scope = scope->outer)
        die_each_child(&die, &scope->die)
            if (is_variable(&die) && variable_holds(&receivers->search, &die, holders) &&
                find_pointee(&die, &type))
                *(cannot_return(&receivers->function->die, &die) ? &receivers->has_other
                                                                 : &receivers->has_fitting) = true;
}

void find_results(struct debug_info *info, struct frame *frame)
{
    bool is_open = false;
    for (size_t i = 0; i < frame->place_count; i++)
        is_open |= frame->places[i].result == RESULT_UNKNOWN;
    if (!is_open)
        return;
    struct code_scope *scope = enclosing_function(debug_info_scope(info, frame->offset - 1));
    struct receivers receivers = { { .info = info,
                                     .function = debug_info_function(info, frame->offset - 1) },
                                   .function = scope };
    bool is_returned = follow_result(
        &(struct flow_client){ code_in_function, visit_receivers, &receivers }, frame->offset);

    uint64_t target = debug_info_call_target(info, frame->offset);
    struct code_scope *callee = target ? debug_info_function(info, target) : NULL;
    for (size_t i = 0; i < frame->place_count; i++) {
        struct place *place = &frame->places[i];
        bool is_other_type = (i == 0 && receivers.has_other && !receivers.has_fitting) ||
                             (scope && callee && cannot_return(&scope->die, &callee->die));
        if (place->result == RESULT_UNKNOWN)
            place->result = is_returned     ? RESULT_RETURNED
                            : is_other_type ? RESULT_KEPT
                                            : RESULT_UNKNOWN;
        callee = scope;
        scope = scope ? enclosing_function(scope->outer) : NULL;
    }
}
