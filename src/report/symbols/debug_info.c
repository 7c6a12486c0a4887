#include "report/symbols/debug_info.h"

#include "report/support/printable.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

enum { MAX_DIE_DEPTH = 256 };

struct unit {
    Dwarf_Die die;
    Dwarf_Die contents; /* the same, or its split unit */
    bool indexed;
    struct ranges scopes;
};

int die_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type))
        return 0;
    return dwarf_peel_type(type, type) == 0 ? dwarf_tag(type) : 0;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin) ? origin
                                                                                          : *die;
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, attribute, &found), &number) == 0 ? number : 0;
}

static void add_die_ranges(struct debug_info *info, struct ranges *ranges, Dwarf_Die *die,
                           void *value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 0)
            ranges_add(info->pool, ranges, start + info->dwarf_bias, end + info->dwarf_bias, value);
}

void debug_info_index_symbols(struct debug_info *info, unsigned type, struct ranges *symbols)
{
    int count = dwfl_module_getsymtab(info->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(info->module, i, &symbol, &address, &section, NULL, NULL);
        if (!name || section == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != type)
            continue;
        ranges_add(info->pool, symbols, address, address + symbol.st_size, (void *)name);
        if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL && type == STT_FUNC)
            info->quality = SYMBOLS_NAMES;
    }
    ranges_sort(symbols);
}

/* Compilers need not write .debug_aranges, and clang does not. */
static void index_units(struct debug_info *info)
{
    Dwarf *dwarf = dwfl_module_getdwarf(info->module, &info->dwarf_bias);
    struct unit unit = { 0 };
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         dwarf && dwarf_get_units(dwarf, at, &at, NULL, &type, &unit.die, &unit.contents) == 0;) {
        if (type != DW_UT_skeleton || !unit.contents.addr)
            unit.contents = unit.die;
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_die_ranges(info, &info->units, &unit.die,
                           pool_copy(info->pool, &unit, sizeof unit));
    }
    ranges_sort(&info->units);
    if (info->units.count > 0)
        info->quality = SYMBOLS_LINES;
}

static bool has_build_id(struct debug_info *info, const char *wanted)
{
    Dwarf_Addr bias;
    const void *found;
    Elf *elf = dwfl_module_getelf(info->module, &bias);
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &found) : -1;
    if (size < 0)
        return false;
    const char *digits = hexadecimal(
        info->pool, found, size < RECORD_MAX_BUILD_ID ? (size_t)size : RECORD_MAX_BUILD_ID);
    return strncmp(digits, wanted, strlen(wanted)) == 0;
}

static bool open_elf(struct debug_info *info, const char *debug_folder)
{
    if (stat(info->path, &info->status) != 0 || !S_ISREG(info->status.st_mode))
        return false;
    info->search_path = pool_format(info->pool, ":.debug:%s%s" SYSTEM_DEBUG_FOLDER,
                                    debug_folder ? debug_folder : "", debug_folder ? ":" : "");
    info->callbacks = (Dwfl_Callbacks){ .find_elf = dwfl_build_id_find_elf,
                                        .find_debuginfo = dwfl_standard_find_debuginfo,
                                        .section_address = dwfl_offline_section_address,
                                        .debuginfo_path = &info->search_path };
    info->session = dwfl_begin(&info->callbacks);
    if (!info->session)
        return false;
    info->module = dwfl_report_elf(info->session, info->path, info->path, -1, 0, true);
    return dwfl_report_end(info->session, NULL, NULL) == 0 && info->module;
}

struct debug_info *debug_info_open(const char *path, const struct module *module,
                                   const char *debug_folder)
{
    struct pool *pool = pool_new();
    struct debug_info *info = POOL_NEW(pool, struct debug_info, 1);
    info->pool = pool;
    info->path = pool_string(pool, path);
    info->quality = SYMBOLS_STRIPPED;
    info->signatures = table_new(pool);
    info->inlinings = table_new(pool);
    info->callees = table_new(pool);
    info->typed_units = table_new(pool);
    if (!open_elf(info, debug_folder) || !has_build_id(info, module->build_id)) {
        debug_info_close(info);
        return NULL;
    }
    debug_info_index_symbols(info, STT_FUNC, &info->symbols);
    /* glibc is in every stack, and inflating its DWARF takes longer than the rest of a report. */
    if (module->is_users || !module_is_glibc(module))
        index_units(info->with_dwarf = info);
    return info;
}

struct debug_info *debug_info_with_dwarf(struct debug_info *info)
{
    if (!info->with_dwarf)
        index_units(info->with_dwarf = pool_copy(info->pool, info, sizeof *info));
    return info->with_dwarf;
}

void debug_info_close(struct debug_info *info)
{
    dwfl_end(info->session);
    pool_free(info->pool);
}

bool debug_info_is_stale(const struct debug_info *info)
{
    struct stat now;
    return stat(info->path, &now) == 0 && now.st_ino == info->status.st_ino &&
           memcmp(&now.st_ctim, &info->status.st_ctim, sizeof now.st_ctim) != 0;
}

/* Of aliases such as strdup, __strdup and __GI___strdup, the one that programs call. */
static bool is_plainer(const char *name, const char *other)
{
    int order = COMPARE(strspn(name, "_"), strspn(other, "_"));
    if (!order)
        order = COMPARE(strcspn(name, "@"), strcspn(other, "@"));
    return (order ? order : strcmp(name, other)) < 0;
}

static bool is_shorter(const char *name, const char *other)
{
    return (COMPARE(strcspn(name, "@"), strcspn(other, "@"))
                ?: COMPARE(!strchr(name, '@'), !strchr(other, '@'))
                ?: strcmp(name, other)) < 0;
}

static const char *best_symbol(const struct debug_info *info, uint64_t address,
                               bool (*is_better)(const char *name, const char *other))
{
    const struct range *found = ranges_find(&info->symbols, address);
    const char *name = NULL;
    for (const struct range *alias = found; alias && alias->start == found->start;
         alias = alias->enclosing)
        if (!name || is_better(alias->value, name))
            name = alias->value;
    return name;
}

const char *debug_info_symbol(const struct debug_info *info, uint64_t address)
{
    return best_symbol(info, address, is_plainer);
}

const char *debug_info_shortest_symbol(const struct debug_info *info, uint64_t address)
{
    return best_symbol(info, address, is_shorter);
}

static const struct inlining *note_inlining(struct debug_info *info, Dwarf_Die *die)
{
    uint64_t call = die_number(die, DW_AT_call_file) << 32 | die_number(die, DW_AT_call_line);
    void **slot = table_slot_of(info->inlinings, die_origin(die).addr);
    struct inlining *inlining = *slot =
        *slot ?: pool_copy(info->pool, &(struct inlining){ call, false }, sizeof *inlining);
    inlining->has_other_calls |= inlining->first_call != call;
    return inlining;
}

static void index_scopes(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                         struct code_scope *outer, int depth)
{
    Dwarf_Die die;
    die_each_child(&die, parent) {
        int tag = dwarf_tag(&die);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
                       tag == DW_TAG_lexical_block;
        bool may_hold_code = is_code || tag == DW_TAG_namespace || tag == DW_TAG_module ||
                             tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
        struct code_scope *scope = outer;
        if (is_code && (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
            scope = POOL_NEW(info->pool, struct code_scope, 1);
            *scope =
                (struct code_scope){ die, tag == DW_TAG_subprogram ? NULL : outer,
                                     tag == DW_TAG_inlined_subroutine ? note_inlining(info, &die)
                                                                      : NULL };
            add_die_ranges(info, &unit->scopes, &die, scope);
        }
        if (may_hold_code && depth < MAX_DIE_DEPTH)
            index_scopes(info, unit, &die, scope, depth + 1);
    }
}

static struct unit *unit_at(const struct debug_info *info, uint64_t address)
{
    const struct range *range = ranges_find(&info->units, address);
    return range ? range->value : NULL;
}

struct code_scope *debug_info_scope(struct debug_info *info, uint64_t address)
{
    struct unit *unit = unit_at(info, address);
    if (!unit)
        return NULL;
    if (!unit->indexed) {
        index_scopes(info, unit, &unit->contents, NULL, 0);
        ranges_sort(&unit->scopes);
        unit->indexed = true;
    }
    const struct range *range = ranges_find(&unit->scopes, address);
    return range ? range->value : NULL;
}

struct code_scope *debug_info_function(struct debug_info *info, uint64_t address)
{
    struct code_scope *scope = debug_info_scope(info, address);
    while (scope && scope->outer)
        scope = scope->outer;
    return scope;
}

Dwarf_Line *debug_info_line(const struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
    struct unit *found = unit_at(info, address);
    if (!found)
        return NULL;
    *unit = found->die;
    return dwarf_getsrc_die(unit, address - info->dwarf_bias);
}

const uint8_t *debug_info_code(const struct debug_info *info, uint64_t address, size_t *size)
{
    Dwarf_Addr bias;
    Elf_Scn *section = dwfl_module_address_section(info->module, &address, &bias);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf || address >= data->d_size)
        return NULL;
    *size = data->d_size - address;
    return (const uint8_t *)data->d_buf + address;
}

/* Other instructions may end in bytes like a call's, but they will not lead to a function. */
uint64_t debug_info_call_target(const struct debug_info *info, uint64_t return_address)
{
    enum { CALL_OPCODE = 0xe8, CALL_SIZE = 5 };
    size_t size;
    int32_t distance;
    const uint8_t *code = debug_info_code(info, return_address - CALL_SIZE, &size);
    if (!code || size < CALL_SIZE || *code != CALL_OPCODE)
        return 0;
    memcpy(&distance, code + 1, sizeof distance);
    uint64_t target = return_address + (uint64_t)(int64_t)distance;
    const struct range *function = ranges_find(&info->symbols, target);
    return function && function->start == target ? target : 0;
}
