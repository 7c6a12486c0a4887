#include "os/symbols.h"

#include "os/memory.h"
#include "os/syscall.h"

#include <string.h>
#include <sys/mman.h>

struct tables {
    Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *old_hash;
};

static struct tables tables_of(const struct link_map *module)
{
    struct tables tables = { 0 };
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader adds the bias in place, unless the section is read-only. */
        uintptr_t at = entry->d_un.d_ptr;
        void *table = (void *)(at < module->l_addr ? at + module->l_addr : at);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = table;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = table;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = table;
        else if (entry->d_tag == DT_HASH)
            tables.old_hash = table;
    }
    return tables;
}

enum { NOT_DEFAULT_VERSION = 0x8000 };

static unsigned version_of(const struct tables *tables, uint32_t index)
{
    return tables->versions ? tables->versions[index] : 0;
}

/* Whether an entry defines the name, and is a better answer than `best` (0 for none). */
static bool is_better(const struct tables *tables, uint32_t index, uint32_t best, const char *name,
                      bool oldest)
{
    unsigned version = version_of(tables, index);
    if (tables->symbols[index].st_shndx == SHN_UNDEF ||
        strcmp(tables->names + tables->symbols[index].st_name, name) != 0)
        return false;
    if (!oldest)
        return !(version & NOT_DEFAULT_VERSION);
    return !best || version % NOT_DEFAULT_VERSION < version_of(tables, best) % NOT_DEFAULT_VERSION;
}

static const uint32_t *gnu_buckets(const struct tables *tables)
{
    return tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
}

/* An entry's hash, with the lowest bit set for the last of its bucket. */
static uint32_t gnu_link(const struct tables *tables, uint32_t index)
{
    return gnu_buckets(tables)[tables->gnu_hash[0] + index - tables->gnu_hash[1]];
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name, bool oldest)
{
    uint32_t hash = 5381, bucket_count = tables->gnu_hash[0], best = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    for (uint32_t index = bucket_count ? gnu_buckets(tables)[hash % bucket_count] : 0; index;
         index++) {
        uint32_t link = gnu_link(tables, index);
        if ((link ^ hash) >> 1 == 0 && is_better(tables, index, best, name, oldest))
            best = index;
        if (link & 1)
            break;
    }
    return best;
}

static struct symbol find(const struct link_map *module, const char *name, bool oldest)
{
    struct tables tables = tables_of(module);
    uint32_t best = 0;
    if (!tables.symbols || !tables.names)
        return (struct symbol){ 0 };
    if (tables.gnu_hash)
        best = find_by_gnu_hash(&tables, name, oldest);
    else if (tables.old_hash)
        for (uint32_t index = 1; index < tables.old_hash[1]; index++)
            best = is_better(&tables, index, best, name, oldest) ? index : best;
    return best ? (struct symbol){ module, &tables.symbols[best] } : (struct symbol){ 0 };
}

struct symbol symbol_in(const struct link_map *module, const char *name)
{
    return find(module, name, false);
}

struct symbol_table symbols_of(const struct link_map *module)
{
    struct tables tables = tables_of(module);
    uint32_t count = tables.old_hash ? tables.old_hash[1] : 0;
    if (!count && tables.gnu_hash) {
        uint32_t last = 0;
        for (uint32_t i = 0; i < tables.gnu_hash[0]; i++)
            last = gnu_buckets(&tables)[i] > last ? gnu_buckets(&tables)[i] : last;
        while (last && !(gnu_link(&tables, last) & 1))
            last++;
        count = last ? last + 1 : tables.gnu_hash[1];
    }
    return (struct symbol_table){ tables.symbols, tables.symbols + count, tables.names };
}

const struct link_map *symbols_own_module(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

static struct symbol search(const struct link_map *from, const struct link_map *until,
                            const char *name)
{
    struct symbol symbol = { 0 };
    for (; from != until && !symbol.module; from = from->l_next)
        symbol = symbol_in(from, name);
    return symbol;
}

struct symbol symbol_first(const char *name)
{
    return search(_r_debug.r_map, NULL, name);
}

struct symbol symbol_next(const char *name)
{
    const struct link_map *own = symbols_own_module();
    struct symbol symbol = search(own->l_next, NULL, name);
    /* If this library was loaded after libc, it hides nothing but must still find its way. */
    return symbol.module ? symbol : search(_r_debug.r_map->l_next, own, name);
}

static uintptr_t address_of(struct symbol symbol)
{
    return symbol.module->l_addr + symbol.entry->st_value;
}

static void *resolve(struct symbol symbol)
{
    if (!symbol.module)
        return NULL;
    if (ELF64_ST_TYPE(symbol.entry->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(void))address_of(symbol))();
    return (void *)address_of(symbol);
}

void *first_symbol(const char *name)
{
    return resolve(symbol_first(name));
}

void *next_symbol(const char *name)
{
    return resolve(symbol_next(name));
}

void *next_oldest_symbol(const char *name)
{
    const struct link_map *module = symbol_next(name).module;
    return module ? resolve(find(module, name, true)) : NULL;
}

const struct link_map *symbols_libc(void)
{
    return symbol_next("gnu_get_libc_version").module;
}

/* The first of that type, or NULL. Only for a library, which is mapped from its ELF header on. */
static const Elf64_Phdr *find_segment(const struct link_map *module, uint32_t type)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module->l_addr;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->l_addr + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == type)
            return &segments[i];
    return NULL;
}

void symbol_replace_pointer(struct symbol table, const void *old, void *replacement)
{
    const Elf64_Phdr *sealed = table.module ? find_segment(table.module, PT_GNU_RELRO) : NULL;
    for (size_t at = 0; sealed && at < table.entry->st_size; at += sizeof old) {
        void *_Atomic *slot = (void *_Atomic *)(address_of(table) + at);
        uintptr_t page = align_down((uintptr_t)slot, OS_PAGE_SIZE);
        bool is_sealed = table.entry->st_value + at - sealed->p_vaddr < sealed->p_memsz;
        if (*slot != old ||
            os_syscall(SYS_mprotect, page, OS_PAGE_SIZE, PROT_READ | PROT_WRITE) != 0)
            continue;
        *slot = replacement;
        if (is_sealed)
            os_syscall(SYS_mprotect, page, OS_PAGE_SIZE, PROT_READ);
    }
}

bool symbols_make_writable(const struct link_map *module, bool writable)
{
    /* The table lies in the first segment. */
    const Elf64_Phdr *segment = find_segment(module, PT_LOAD);
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                     (writable || segment->p_flags & PF_W ? PROT_WRITE : 0);
    return (uintptr_t)tables_of(module).symbols - module->l_addr < segment->p_memsz &&
           os_syscall(SYS_mprotect, module->l_addr, segment->p_memsz, protection) == 0;
}

void symbol_override(struct symbol theirs, const char *name)
{
    struct symbol ours = find(symbols_own_module(), name, true);
    if (theirs.module && ours.module)
        theirs.entry->st_value = address_of(ours) - theirs.module->l_addr;
}

void symbols_override_in_libc(const char *const *names)
{
    const struct link_map *libc = symbols_libc();
    if (!libc || !symbols_make_writable(libc, true))
        return;
    for (; *names; names++)
        symbol_override(symbol_in(libc, *names), *names);
    symbols_make_writable(libc, false);
}
