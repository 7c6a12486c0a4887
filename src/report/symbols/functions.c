#include "report/symbols/functions.h"

#include "report/symbols/short_name.h"
#include "text/text.h"

#include <dwarf.h>
#include <libiberty/demangle.h>
#include <libiberty/hashtab.h>
#include <libiberty/safe-ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 16 };

static size_t identifier_length(const char *name)
{
    size_t length = 0;
    while (ISIDNUM(name[length]))
        length++;
    return length;
}

/* Saved records hold these. Two names that collide only keep a rename from being seen. */
static uint32_t hash_of(const char *name)
{
    return iterative_hash(name, identifier_length(name), 0);
}

static void add_name(struct pool *pool, struct module *module, const char *name)
{
    POOL_APPEND(pool, module->functions, module->function_count) = hash_of(name);
}

static void add_overload(struct pool *pool, struct module *module, const char *symbol)
{
    char *demangled = symbol && text_after(symbol, "_Z")
                          ? cplus_demangle(symbol, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI)
                          : NULL;
    if (!demangled)
        return;
    struct pool *scratch = pool_new();
    const char *name = short_name_base(short_name(scratch, demangled));
    POOL_APPEND(pool, module->functions, module->function_count) =
        iterative_hash(name, strlen(name), 0);
    pool_free(scratch);
    free(demangled);
}

static void add_children(struct pool *pool, struct module *module, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    die_each_child(&die, parent) {
        int tag = dwarf_tag(&die);
        Dwarf_Attribute attribute;
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_inline))
            add_overload(
                pool, module,
                dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_linkage_name, &attribute)));
        if (tag == DW_TAG_subprogram && dwarf_diename(&die))
            add_name(pool, module, dwarf_diename(&die));
        else if (depth < MAX_NESTING && (tag == DW_TAG_namespace || tag == DW_TAG_module ||
                                         tag == DW_TAG_class_type || tag == DW_TAG_structure_type))
            add_children(pool, module, &die, depth + 1);
    }
}

/* Every part of a qualified name is added, which is simpler than to find the function's own. */
static void add_symbol(struct pool *pool, struct module *module, const char *symbol)
{
    char *demangled = cplus_demangle(symbol, DMGL_AUTO);
    for (const char *part = demangled ?: symbol; part; part = strstr(part, "::")) {
        part += strspn(part, ":");
        add_name(pool, module, part);
    }
    free(demangled);
    add_overload(pool, module, symbol);
}

static int compare_hashes(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void list_functions(struct pool *pool, struct debug_info *info, struct module *module)
{
    if (info->quality == SYMBOLS_STRIPPED)
        return;
    for (size_t i = 0; i < info->symbols.count; i++)
        add_symbol(pool, module, info->symbols.items[i].value);
    Dwarf *dwarf = dwfl_module_getdwarf(info->module, &(Dwarf_Addr){ 0 });
    Dwarf_Die unit, split;
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         dwarf && dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, &split) == 0;)
        add_children(pool, module, type == DW_UT_skeleton && split.addr ? &split : &unit, 0);
    if (module->function_count == 0)
        return;
    qsort(module->functions, module->function_count, sizeof *module->functions, compare_hashes);
    size_t kept = 1;
    for (size_t i = 1; i < module->function_count; i++)
        if (module->functions[i] != module->functions[kept - 1])
            module->functions[kept++] = module->functions[i];
    module->function_count = kept;
}

bool module_lacks_function(const struct module *module, const char *name)
{
    uint32_t hash = iterative_hash(name, strlen(name), 0);
    bool would_be_listed = !name[identifier_length(name)] || *short_name_parameters(name);
    return module->function_count > 0 && would_be_listed &&
           !bsearch(&hash, module->functions, module->function_count, sizeof hash, compare_hashes);
}
