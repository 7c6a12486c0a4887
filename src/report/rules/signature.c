#include "report/rules/signature.h"

#include "report/symbols/debug_info.h"

#include <dwarf.h>

static bool is_number(int tag)
{
    return tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type;
}

/* `const char *` and the like: nothing can be stored there, nor reached from there. */
static bool points_to_constant_numbers(Dwarf_Die *pointer)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    return dwarf_formref_die(dwarf_attr(pointer, DW_AT_type, &attribute), &target) &&
           dwarf_tag(&target) == DW_TAG_const_type && is_number(die_type(pointer, &target));
}

static enum signature signature_of(Dwarf_Die *function)
{
    Dwarf_Die origin = die_origin(function), type, parameter;
    int returned = die_type(&origin, &type);
    if (returned && !is_number(returned))
        return SIGNATURE_RETURNS_POINTER;
    enum signature signature = SIGNATURE_CLOSED;
    die_each_child(&parameter, &origin) {
        if (dwarf_tag(&parameter) == DW_TAG_unspecified_parameters)
            return SIGNATURE_TAKES_POINTERS;
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter)
            continue;
        int tag = die_type(&parameter, &type);
        if (is_number(tag))
            signature = SIGNATURE_NUMBERS;
        else if (tag != DW_TAG_pointer_type || !points_to_constant_numbers(&type))
            return SIGNATURE_TAKES_POINTERS;
    }
    return signature;
}

/* With -g1 or -gline-tables-only, every function looks like void f(void). */
static bool unit_has_types(Dwarf_Die *function)
{
    Dwarf_Die origin = die_origin(function), unit, child;
    if (!dwarf_diecu(&origin, &unit, NULL, NULL))
        return false;
    die_each_child(&child, &unit)
        if (dwarf_tag(&child) == DW_TAG_base_type || dwarf_tag(&child) == DW_TAG_pointer_type)
            return true;
    return false;
}

enum signature signature_at(struct debug_info *info, uint64_t return_address, size_t depth)
{
    for (struct code_scope *scope = debug_info_scope(info, return_address - 1); scope;
         scope = scope->outer) {
        bool is_function = !scope->outer || dwarf_tag(&scope->die) == DW_TAG_inlined_subroutine;
        if (is_function && depth-- == 0)
            return unit_has_types(&scope->die) ? signature_of(&scope->die) : SIGNATURE_UNKNOWN;
    }
    return SIGNATURE_UNKNOWN;
}
