#include "collect/blind_spots.h"

#include "backtrace/depot.h"
#include "backtrace/modules.h"
#include "backtrace/readable.h"
#include "backtrace/replaced_allocator.h"
#include "os/memory.h"
#include "os/symbols.h"

#include <string.h>

#define OWN_ALLOCATOR(name, advice)                                                                \
    "it has " name " built in, whose blocks bilge cannot see; build it with the system's "         \
    "allocator" advice

/* Each is known by its call, or in a stripped module by one of its messages. */
static const struct allocator {
    const char *call, *message, *cause;
} allocators[] = {
    { "je_malloc", "<jemalloc>: ", OWN_ALLOCATOR("jemalloc", " (for Redis: make MALLOC=libc)") },
    { "mi_malloc", "mimalloc: error", OWN_ALLOCATOR("mimalloc", "") },
    { "tc_malloc", "central_freelist.cc", OWN_ALLOCATOR("tcmalloc", "") },
};

enum { ALLOCATORS = sizeof allocators / sizeof *allocators };

static bool holds_text(const struct module *module, const char *text)
{
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)module->start;
    if (readable_around(module->start).size == 0 || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
        elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) > OS_PAGE_SIZE)
        return false;
    const Elf64_Phdr *first = (const Elf64_Phdr *)(module->start + elf->e_phoff);
    /* Code is searched only where the linker has not set it apart from constants. */
    bool code_is_apart = false;
    for (const Elf64_Phdr *segment = first; segment < first + elf->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        bool wanted =
            segment->p_flags == PF_R || (segment->p_flags == (PF_R | PF_X) && !code_is_apart);
        code_is_apart = true;
        if (wanted && memmem((const void *)(module->load_bias + segment->p_vaddr),
                             segment->p_filesz, text, strlen(text)))
            return true;
    }
    return false;
}

static bool imports(const struct link_map *map, bool (*is_wanted)(const char *name))
{
    struct symbol_table table = symbols_of(map);
    for (const Elf64_Sym *entry = table.first; entry < table.end; entry++)
        if (entry->st_shndx == SHN_UNDEF && is_wanted(table.names + entry->st_name))
            return true;
    return false;
}

static bool is_madvise(const char *name)
{
    return strcmp(name, "madvise") == 0;
}

static const char *find_allocator_in(const struct module *module, const struct link_map *map)
{
    /* A library that defines malloc has been replaced by bilge. */
    if (map != _r_debug.r_map && symbol_in(map, "malloc").module)
        return NULL;
    /* From 3.13 CPython carries mimalloc, as one more choice for the pools that it always had. */
    if (symbol_in(map, "Py_Initialize").module)
        return NULL;
    for (size_t i = 0; i < ALLOCATORS; i++)
        if (symbol_in(map, allocators[i].call).module)
            return allocators[i].cause;
    /* What they import spares most modules the searches. */
    bool gives_pages_back = imports(map, is_madvise);
    for (size_t i = 0; gives_pages_back && i < ALLOCATORS; i++)
        if (holds_text(module, allocators[i].message))
            return allocators[i].cause;
    if (imports(map, import_takes_pages) && prefixed_malloc_bypasses_bilge(module))
        return OWN_ALLOCATOR("a malloc under another name", "");
    return NULL;
}

/* The program may have a copy of the loader's record, and the copy is the shorter kind. */
static const struct r_debug_extended *first_namespace(void)
{
    for (const Elf64_Dyn *entry = _r_debug.r_map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG)
            return (const struct r_debug_extended *)entry->d_un.d_ptr;
    return NULL;
}

/* A namespace stays listed after it has been closed. The loader's auditors have one each. */
static bool has_used_dlmopen(void)
{
    const struct r_debug_extended *space = first_namespace();
    while (space && space->base.r_version >= 2 && (space = space->r_next))
        if (!space->base.r_map || !symbol_in(space->base.r_map, "la_version").module)
            return true;
    return false;
}

const char *blind_spot_find(void)
{
    for (uint32_t index = 0; index < modules_count(); index++) {
        const struct link_map *map = modules_get(index)->is_users ? modules_link_map(index) : NULL;
        const char *cause = map ? find_allocator_in(modules_get(index), map) : NULL;
        if (cause)
            return cause;
    }
    if (replaced_malloc_bypasses_bilge())
        return "it has a malloc of its own; build it with the system's allocator";
    if (replaced_new_bypasses_bilge())
        return "its operator new does not call malloc, so bilge cannot see its objects; build it "
               "with the standard operator new";
    if (has_used_dlmopen())
        return "it has loaded a library with dlmopen, whose namespace has a malloc that bilge "
               "cannot see; load it with dlopen";
    if (depot_has_disowned_blocks())
        return "there was no room for the stacks of some blocks, so they cannot be told from its "
               "parent's; give it more memory, or check it without the fork";
    return NULL;
}
