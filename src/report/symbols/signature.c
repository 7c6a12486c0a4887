#include "report/symbols/signature.h"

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
    Dwarf_Die type, parameter;
    int returned = die_type(function, &type);
    if (returned && !is_number(returned))
        return SIGNATURE_RETURNS_POINTER;
    enum signature signature = SIGNATURE_CLOSED;
    die_each_child(&parameter, function) {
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
static bool unit_has_types(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Die unit, child;
    if (!dwarf_diecu(function, &unit, NULL, NULL))
        return false;
    void **slot = table_slot_of(info->typed_units, unit.addr);
    if (!*slot) {
        bool *has_types = *slot = POOL_NEW(info->pool, bool, 1);
        die_each_child(&child, &unit) {
            *has_types =
                dwarf_tag(&child) == DW_TAG_base_type || dwarf_tag(&child) == DW_TAG_pointer_type;
            if (*has_types)
                break;
        }
    }
    return *(bool *)*slot;
}

enum signature find_signature(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Die origin = die_origin(function);
    void **slot = table_slot_of(info->signatures, origin.addr);
    if (!*slot) {
        enum signature signature =
            unit_has_types(info, &origin) ? signature_of(&origin) : SIGNATURE_UNKNOWN;
        *slot = pool_copy(info->pool, &signature, sizeof signature);
    }
    return *(enum signature *)*slot;
}
