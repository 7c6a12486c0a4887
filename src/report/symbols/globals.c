#include "report/symbols/globals.h"

#include "report/symbols/fields.h"

#include <dwarf.h>
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <stdlib.h>

/* Static variables lie in functions and their blocks, and in namespaces. */
enum { MAX_DEPTH = 6 };

struct globals {
    struct ranges symbols, variables;
};

static bool fixed_address(Dwarf_Die *variable, Dwarf_Addr *address)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_whatform(&location) != DW_FORM_exprloc ||
        dwarf_getlocation(&location, &operations, &count) != 0 || count != 1)
        return false;
    *address = operations->number;
    return operations->atom == DW_OP_addr ||
           (operations->atom == DW_OP_addrx &&
            dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
            dwarf_formaddr(&indexed, address) == 0);
}

static void index_variables(struct debug_info *info, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die, type;
    die_each_child(&die, parent) {
        int tag = dwarf_tag(&die);
        Dwarf_Addr start;
        Dwarf_Word size;
        if (tag == DW_TAG_variable && fixed_address(&die, &start) && die_type(&die, &type) &&
            dwarf_aggregate_size(&type, &size) == 0)
            ranges_add(info->pool, &info->globals->variables, start + info->dwarf_bias,
                       start + info->dwarf_bias + size, pool_copy(info->pool, &die, sizeof die));
        if (depth < MAX_DEPTH &&
            (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block))
            index_variables(info, &die, depth + 1);
    }
}

static void index_globals(struct debug_info *info)
{
    info->globals = POOL_NEW(info->pool, struct globals, 1);
    debug_info_index_symbols(info, STT_OBJECT, &info->globals->symbols);
    Dwarf *dwarf = info->quality == SYMBOLS_LINES
                       ? dwfl_module_getdwarf(info->module, &info->dwarf_bias)
                       : NULL;
    Dwarf_Die unit, split;
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         dwarf && dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, &split) == 0;)
        index_variables(info, type == DW_UT_skeleton && split.addr ? &split : &unit, 0);
    ranges_sort(&info->globals->variables);
}

static const char *demangled(struct pool *pool, const char *symbol)
{
    char *plain = cplus_demangle(symbol, DMGL_PARAMS | DMGL_ANSI);
    const char *name = pool_string(pool, plain ? plain : symbol);
    free(plain);
    return name;
}

static const char *with_offset(struct pool *pool, const char *name, uint64_t offset)
{
    return offset ? pool_format(pool, "%s+%" PRIu64, name, offset) : name;
}

const char *find_global(struct pool *pool, struct debug_info *info, uint64_t address,
                        const char **file)
{
    if (!info->globals)
        index_globals(info);
    const struct range *variable = ranges_find(&info->globals->variables, address);
    const struct range *symbol = ranges_find(&info->globals->symbols, address);
    const char *name = variable ? dwarf_diename(variable->value) : NULL;
    if (!name)
        return symbol ? with_offset(pool, demangled(pool, symbol->value), address - symbol->start)
                      : NULL;
    Dwarf_Die type;
    const char *source = dwarf_decl_file(variable->value);
    *file = source ? pool_string(pool, source) : NULL;
    name = pool_string(pool, name);
    die_type(variable->value, &type);
    const char *member = name_member(pool, name, true, type, address - variable->start);
    return member ? member : with_offset(pool, name, address - variable->start);
}
