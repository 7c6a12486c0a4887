/* One module's symbol table and DWARF, indexed by address. Addresses are those of the ELF file. */
#ifndef BILGE_REPORT_SYMBOLS_DEBUG_INFO_H
#define BILGE_REPORT_SYMBOLS_DEBUG_INFO_H

#include "report/model/model.h"
#include "report/symbols/ranges.h"

#include <elfutils/libdwfl.h>
#include <sys/stat.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct inlining {
    uint64_t first_call; /* its file and line */
    bool has_other_calls;
};

/* A function, an inlined call or a block. */
struct code_scope {
    Dwarf_Die die;
    struct code_scope *outer;        /* NULL for a function */
    const struct inlining *inlining; /* of an inlined call, shared by all of its function */
};

struct debug_info {
    struct pool *pool;
    const char *path;
    struct stat status; /* of that path, when it was opened */
    enum module_symbols quality;
    Dwfl_Callbacks callbacks;
    char *search_path;
    Dwfl *session;
    Dwfl_Module *module;
    Dwarf_Addr dwarf_bias;
    struct ranges symbols, units;
    struct debug_info *with_dwarf; /* itself, but for glibc */
    struct globals *globals;       /* once one has been looked for */
    struct table *inlinings, *callees;
    struct table *signatures, *typed_units; /* what signature.c has read, by DIE */
};

/* NULL unless the path is an ELF file with the module's build id. */
struct debug_info *debug_info_open(const char *path, const struct module *module,
                                   const char *debug_folder);
void debug_info_close(struct debug_info *info);

/* glibc's DWARF is read only for this view of it, which is closed with `info`. */
struct debug_info *debug_info_with_dwarf(struct debug_info *info);

/* The names of the symbols of one type, such as STT_FUNC. */
void debug_info_index_symbols(struct debug_info *info, unsigned type, struct ranges *symbols);

/* Whether the file was written over, which its mapping does not survive. */
bool debug_info_is_stale(const struct debug_info *info);

/* Each is NULL if there is none at the address. The scope is the innermost. */
const char *debug_info_symbol(const struct debug_info *info, uint64_t address);
const char *debug_info_shortest_symbol(const struct debug_info *info, uint64_t address);
struct code_scope *debug_info_scope(struct debug_info *info, uint64_t address);
struct code_scope *debug_info_function(struct debug_info *info, uint64_t address);
Dwarf_Line *debug_info_line(const struct debug_info *info, uint64_t address, Dwarf_Die *unit);
const uint8_t *debug_info_code(const struct debug_info *info, uint64_t address, size_t *size);

/* The start of the function that a direct call names, or 0. */
uint64_t debug_info_call_target(const struct debug_info *info, uint64_t return_address);

/* The type of a variable, member or function, or what a pointer points to, without typedefs and
 * qualifiers. Returns its tag, or 0 for void. `type` may be `die`. */
int die_type(Dwarf_Die *die, Dwarf_Die *type);

/* The DIE that declares an inlined or cloned function; any other DIE is its own. */
Dwarf_Die die_origin(Dwarf_Die *die);

/* An unsigned attribute, or 0. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);

#define die_each_child(child, parent)                                                              \
    for (int more = dwarf_child((parent), (child)); more == 0;                                     \
         more = dwarf_siblingof((child), (child)))

#endif
