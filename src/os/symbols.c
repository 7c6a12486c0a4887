#include "os/symbols.h"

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

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    enum { NOT_DEFAULT_VERSION = 0x8000 };
    return tables->symbols[index].st_shndx != SHN_UNDEF &&
           !(tables->versions && tables->versions[index] & NOT_DEFAULT_VERSION) &&
           strcmp(tables->names + tables->symbols[index].st_name, name) == 0;
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint32_t bucket_count = tables->gnu_hash[0], first = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((chain[index - first] ^ hash) >> 1 == 0 && defines(tables, index, name))
            return index;
        if (chain[index - first] & 1)
            break;
    }
    return 0;
}

struct symbol symbol_in(const struct link_map *module, const char *name)
{
    struct tables tables = tables_of(module);
    uint32_t index = 0;
    if (!tables.symbols || !tables.names)
        return (struct symbol){ 0 };
    if (tables.gnu_hash)
        index = find_by_gnu_hash(&tables, name);
    else if (tables.old_hash)
        for (index = tables.old_hash[1] - 1; index > 0 && !defines(&tables, index, name);)
            index--;
    return index ? (struct symbol){ module, &tables.symbols[index] } : (struct symbol){ 0 };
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

void symbols_override_in_libc(const char *const *names)
{
    const struct link_map *own = symbols_own_module();
    const struct link_map *libc = symbol_next("gnu_get_libc_version").module;
    if (!libc)
        return;
    /* The table lies in the first segment, which starts with the ELF header. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)libc->l_addr;
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(libc->l_addr + header->e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if ((uintptr_t)tables_of(libc).symbols - libc->l_addr >= segment->p_memsz ||
        os_syscall(SYS_mprotect, header, segment->p_memsz, protection | PROT_WRITE) != 0)
        return;
    for (; *names; names++) {
        struct symbol theirs = symbol_in(libc, *names), ours = symbol_in(own, *names);
        if (theirs.module && ours.module)
            theirs.entry->st_value = address_of(ours) - libc->l_addr;
    }
    os_syscall(SYS_mprotect, header, segment->p_memsz, protection);
}
