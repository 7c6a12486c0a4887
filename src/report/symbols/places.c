#include "report/symbols/places.h"

#include "report/model/saved.h"
#include "report/symbols/signature.h"

#include <dwarf.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 4096 };

static bool matches_any(const char *text, const char *const *patterns, int flags)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, flags) == 0)
            return true;
    return false;
}

/* A function that takes a size and returns void * cannot know what the block is for. */
static bool has_allocator_signature(Dwarf_Die *function)
{
    Dwarf_Die origin = die_origin(function), type, parameter;
    if (die_type(&origin, &type) != DW_TAG_pointer_type || die_type(&type, &type) != 0)
        return false;
    die_each_child(&parameter, &origin)
        if (dwarf_tag(&parameter) == DW_TAG_formal_parameter &&
            die_type(&parameter, &type) == DW_TAG_base_type && dwarf_bytesize(&type) == 8 &&
            die_number(&type, DW_AT_encoding) == DW_ATE_unsigned)
            return true;
    return false;
}

static bool is_wrapper(const struct place *place, Dwarf_Die *function)
{
    static const char *const names[] = { "*[mcz]alloc", "*[mc]alloc[0z]",  "*realloc",
                                         "*allocarray", "*memalign",       "*strdup",
                                         "*strndup",    "*memdup",         "*memdup[02z]",
                                         "*asprintf",   "xalloc",          "operator new*",
                                         "*malloc_n",   "*strdup_*printf", NULL };
    static const char *const library_symbols[] = { "_ZSt*", "_ZNS[tas]*", "_ZNKS[tas]*",
                                                   "_ZN9__gnu_cxx*", NULL };
    static const char *const library_headers[] = { "/usr/include/*", "/usr/lib/*", NULL };
    return matches_any(place->function, names, FNM_CASEFOLD) ||
           matches_any(place->symbol, library_symbols, 0) ||
           matches_any(place->file, library_headers, 0) ||
           (function && has_allocator_signature(function));
}

/* Those that is_wrapper does not know: Rust's, Zig's, and C++ headers in other folders. */
static bool is_library(const struct place *place)
{
    static const char *const names[] = { "std::*",   "core::*",   "alloc::*",   "<std::*",
                                         "<core::*", "<alloc::*", "<? as *",    "<&? as *",
                                         "__rust_*", "__rdl_*",   "__rustc::*", NULL };
    static const char *const files[] = { "/rustc/*",
                                         "*/rustc-*/library/*",
                                         "*/rust/library/*",
                                         "/rust/deps/*",
                                         "*/include/c++/*",
                                         "*/zig*/std/*",
                                         NULL };
    bool may_be_cxx = place->symbol && strchr(place->function, '(');
    return matches_any(place->file, files, 0) ||
           (!place->file && !may_be_cxx && matches_any(place->function, names, 0));
}

const char *symbol_demangled(struct pool *pool, const char *symbol)
{
    char *demangled = cplus_demangle(symbol, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    if (demangled)
        symbol = pool_copy(pool, demangled, strnlen(demangled, MAX_NAME));
    free(demangled);
    return symbol;
}

static void name_place(struct pool *pool, struct place *place, const char *symbol)
{
    size_t length = symbol ? symbol_plain_length(symbol) : 0;
    if (length == 0)
        return;
    place->symbol = pool_copy(pool, symbol, length < MAX_NAME ? length : MAX_NAME);
    place->function = symbol_demangled(pool, place->symbol);
}

static const char *die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* gcc gives no linkage name to a static C++ function, which the symbol table may still have. */
static const char *function_symbol(Dwarf_Die *function, const char *from_table)
{
    const char *name = die_string(function, DW_AT_linkage_name);
    if (!name)
        name = die_string(function, DW_AT_MIPS_linkage_name);
    if (!name && !(from_table && strncmp(from_table, "_Z", 2) == 0))
        name = die_string(function, DW_AT_name);
    return name ? name : from_table;
}

static void locate(struct sources *sources, struct place *place, Dwarf_Die *unit, const char *file,
                   uint64_t line)
{
    if (!file)
        return;
    place->file = sources_path(sources, die_string(unit, DW_AT_comp_dir), file);
    place->line = (uint32_t)line;
}

static void locate_address(struct sources *sources, struct place *place, struct debug_info *info,
                           uint64_t address)
{
    Dwarf_Die unit;
    Dwarf_Line *line = debug_info_line(info, address, &unit);
    int number;
    if (line && dwarf_lineno(line, &number) == 0)
        locate(sources, place, &unit, dwarf_linesrc(line, NULL, NULL), (uint64_t)number);
}

static void locate_call(struct sources *sources, struct place *place, Dwarf_Die *inlined)
{
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_diecu(inlined, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0)
        locate(sources, place, &unit,
               dwarf_filesrc(files, die_number(inlined, DW_AT_call_file), NULL, NULL),
               die_number(inlined, DW_AT_call_line));
}

/* `function` is NULL without debug information. */
static void describe(struct pool *pool, struct debug_info *info, struct place *place,
                     Dwarf_Die *function, const char *from_table)
{
    name_place(pool, place, function ? function_symbol(function, from_table) : from_table);
    place->is_wrapper = is_wrapper(place, function);
    place->is_library = is_library(place);
    place->signature = function ? find_signature(info, function) : SIGNATURE_UNKNOWN;
    place->result = place->signature > SIGNATURE_RETURNS_POINTER ? RESULT_KEPT : RESULT_UNKNOWN;
}

static const struct place *find_callee(struct pool *pool, struct sources *sources,
                                       struct debug_info *info, uint64_t return_address)
{
    uint64_t target = debug_info_call_target(info, return_address);
    if (!target)
        return NULL;
    void **slot = table_slot(info->callees, &target, sizeof target);
    if (!*slot) {
        struct code_scope *function = debug_info_function(info, target);
        struct place *callee = *slot = POOL_NEW(pool, struct place, 1);
        Dwarf_Die unit;
        if (function && dwarf_diecu(&function->die, &unit, NULL, NULL))
            locate(sources, callee, &unit, dwarf_decl_file(&function->die), 0);
        describe(pool, info, callee, function ? &function->die : NULL,
                 debug_info_symbol(info, target));
    }
    const struct place *callee = *slot;
    return callee->function ? callee : NULL;
}

void find_places(struct pool *pool, struct sources *sources, struct debug_info *info,
                 struct frame *frame)
{
    struct place place = { 0 };
    if (info) {
        uint64_t call = frame->offset - 1;
        struct code_scope *scope = debug_info_scope(info, call);
        locate_address(sources, &place, info, call);
        for (; scope && scope->outer; scope = scope->outer) {
            if (!scope->inlining)
                continue;
            describe(pool, info, &place, &scope->die, NULL);
            place.is_inlined_widely = scope->inlining->has_other_calls;
            if (frame->place_count + 1 < SAVED_MAX_PLACES)
                POOL_APPEND(pool, frame->places, frame->place_count) = place;
            place = (struct place){ 0 };
            locate_call(sources, &place, &scope->die);
        }
        describe(pool, info, &place, scope ? &scope->die : NULL, debug_info_symbol(info, call));
        if (frame->module->is_users)
            frame->callee = find_callee(pool, sources, info, frame->offset);
    }
    POOL_APPEND(pool, frame->places, frame->place_count) = place;
}

static void add_valgrind_place(struct pool *pool, struct frame *frame, struct place place,
                               const char *name)
{
    if (name) {
        place.symbol = pool_copy(pool, name, strnlen(name, MAX_NAME));
        place.plain_symbol = pool_copy(pool, place.symbol, symbol_plain_length(place.symbol));
    }
    POOL_APPEND(pool, frame->valgrind_places, frame->valgrind_place_count) = place;
}

void find_valgrind_places(struct pool *pool, struct sources *sources, struct debug_info *info,
                          struct frame *frame)
{
    uint64_t call = frame->offset - 1;
    struct place place = { 0 };
    locate_address(sources, &place, info, call);
    for (struct code_scope *scope = debug_info_scope(info, call); scope && scope->outer;
         scope = scope->outer) {
        if (!scope->inlining)
            continue;
        place.is_declared_elsewhere = die_origin(&scope->die).cu != scope->die.cu;
        add_valgrind_place(pool, frame, place, die_string(&scope->die, DW_AT_name));
        place = (struct place){ 0 };
        locate_call(sources, &place, &scope->die);
    }
    add_valgrind_place(pool, frame, place, debug_info_shortest_symbol(info, call));
}
