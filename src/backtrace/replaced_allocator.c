#include "backtrace/replaced_allocator.h"

#include "backtrace/depot.h"
#include "backtrace/file_tables.h"
#include "backtrace/modules.h"
#include "backtrace/readable.h"
#include "base/range.h"
#include "os/symbols.h"
#include "os/syscall.h"
#include "text/text.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    INDIRECT = 0xff,
    CALL_THROUGH_SLOT = 0x15,
    JUMP_THROUGH_SLOT = 0x25,
    JUMP_TO_RAX = 0xe0,
    JUMP_THROUGH_RAX = 0x20,
    JUMP_THROUGH_FIELD = 0x60,
    LARGEST_FORWARDER = 256,
    /* Of a function with no unwind table, and of an entry of the PLT. */
    GUESSED_SIZE = 256,
    STUB_SIZE = 12,
    STUB_PREFIX = 5, /* endbr64 and bnd */
    MOST_DEPTH = 4,
    MOST_FUNCTIONS = 200,
};

_Atomic bool replaced_new_is_passed_on;

struct search {
    bool (*wants)(const char *import);
    unsigned functions_left;
};

static bool can_read(uintptr_t address, size_t size)
{
    return readable_around(address).size && readable_around(address + size - 1).size;
}

static bool allocates(const char *name)
{
    return text_after(name, "_Zn") || ((strstr(name, "alloc") || strstr(name, "memalign")) &&
                                       symbol_first(name).module == symbols_own_module());
}

bool import_takes_pages(const char *name)
{
    return strcmp(name, "mmap") == 0 || strcmp(name, "mmap64") == 0 || strcmp(name, "sbrk") == 0;
}

static uintptr_t dynamic_value(const struct link_map *map, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static bool is_wanted_of_bilge(const struct search *search, uintptr_t address)
{
    const struct link_map *own = symbols_own_module();
    struct symbol_table table = symbols_of(own);
    for (const Elf64_Sym *entry = table.first; entry < table.end; entry++)
        if (own->l_addr + entry->st_value == address && search->wants(table.names + entry->st_name))
            return true;
    return false;
}

/* A slot of the PLT is bound only by its first use, so its relocation is asked. */
static bool slot_is_wanted(const struct search *search, const struct link_map *map, uintptr_t slot)
{
    uintptr_t table = dynamic_value(map, DT_JMPREL);
    const Elf64_Rela *first =
        (const Elf64_Rela *)(table < map->l_addr ? table + map->l_addr : table);
    for (size_t i = 0; first && i < dynamic_value(map, DT_PLTRELSZ) / sizeof *first; i++) {
        if (map->l_addr + first[i].r_offset == slot) {
            struct symbol_table symbols = symbols_of(map);
            return search->wants(symbols.names +
                                 symbols.first[ELF64_R_SYM(first[i].r_info)].st_name);
        }
    }
    return slot % sizeof slot == 0 && can_read(slot, sizeof slot) &&
           is_wanted_of_bilge(search, *(const uintptr_t *)slot);
}

static uintptr_t target_at(const uint8_t *operand)
{
    int32_t distance;
    memcpy(&distance, operand, sizeof distance);
    return (uintptr_t)operand + sizeof distance + (uintptr_t)(intptr_t)distance;
}

/* The middle of a function may be an entry of the PLT. */
static size_t size_of_function(uintptr_t start, const struct dl_find_object *module)
{
    struct fde fde;
    struct reader whole = { (uintptr_t)module->dlfo_map_start, (uintptr_t)module->dlfo_map_end };
    if (!fde_find(&fde, start, (uintptr_t)module->dlfo_eh_frame, whole))
        return GUESSED_SIZE;
    return fde.function == start ? fde.size : STUB_SIZE;
}

static bool jumps_to_pointer(const uint8_t *code)
{
    return code[0] == INDIRECT &&
           (code[1] == JUMP_TO_RAX || code[1] == JUMP_THROUGH_RAX || code[1] == JUMP_THROUGH_FIELD);
}

/* It tries every byte as the start of a call or jump, and so errs towards yes. */
static bool leads_to(uintptr_t start, unsigned depth, struct search *search)
{
    struct dl_find_object module;
    if (depth > MOST_DEPTH || search->functions_left == 0 ||
        _dl_find_object((void *)start, &module) != 0)
        return false;
    --search->functions_left;
    size_t size = size_of_function(start, &module);
    if (size < 2 || !can_read(start, size))
        return false;
    const uint8_t *code = (const uint8_t *)start;
    for (size_t at = 0; at + 2 <= size; at++) {
        uintptr_t target = start;
        /* What jumps to a function pointer leaves no frame either. */
        if (search->wants == allocates && depth == 0 && size <= LARGEST_FORWARDER &&
            jumps_to_pointer(code + at))
            return true;
        if (at + 6 <= size && code[at] == INDIRECT &&
            (code[at + 1] == CALL_THROUGH_SLOT || code[at + 1] == JUMP_THROUGH_SLOT)) {
            if (slot_is_wanted(search, module.dlfo_link_map, target_at(code + at + 2)))
                return true;
            /* The rest is other entries of the PLT. */
            if (code[at + 1] == JUMP_THROUGH_SLOT && at <= STUB_PREFIX)
                return false;
        } else if (at + 5 <= size && (code[at] == CALL || code[at] == JUMP)) {
            target = target_at(code + at + 1);
        } else if (code[at] == SHORT_JUMP) {
            target = start + at + 2 + (uintptr_t)(intptr_t)(int8_t)code[at + 1];
        }
        if (target - start >= size && leads_to(target, depth + 1, search))
            return true;
    }
    return false;
}

static bool is_on_a_stack(struct range function)
{
    for (stack_id id = STACK_UNKNOWN + 1; id < depot_id_limit(); id++) {
        struct stack_trace trace;
        depot_get(id, &trace);
        /* An allocator of its own makes mappings, descriptors and threads too. */
        if (trace.allocator >= RECORD_MMAP)
            continue;
        for (const struct record_frame *frame = trace.frames; frame < trace.frames + trace.count;
             frame++)
            if (frame->module != RECORD_NONE &&
                range_holds(function, modules_get(frame->module)->load_bias + frame->offset - 1))
                return true;
    }
    return false;
}

static bool function_bypasses_bilge(uintptr_t start, size_t size)
{
    return !leads_to(start, 0, &(struct search){ allocates, MOST_FUNCTIONS }) &&
           !is_on_a_stack((struct range){ start, start + size });
}

static bool bypasses_bilge(struct symbol symbol)
{
    return function_bypasses_bilge(symbol.module->l_addr + symbol.entry->st_value,
                                   symbol.entry->st_size);
}

static bool is_prefixed_malloc(const char *name, size_t room)
{
    const size_t suffix = strlen("malloc");
    size_t length = *name == '_' && name[1] == 'Z' ? 0 : strnlen(name, room);
    return length > suffix && memcmp(name + length - suffix, "malloc", suffix) == 0;
}

static bool lies_in_file(const Elf64_Shdr *section, size_t size)
{
    return section->sh_offset < size && section->sh_size < size - section->sh_offset;
}

static bool search_symbols(const struct module *module, const char *file, size_t size)
{
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)file;
    if (elf->e_shoff > size || elf->e_shnum * sizeof(Elf64_Shdr) > size - elf->e_shoff)
        return false;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + elf->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + elf->e_shnum; table++) {
        if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) ||
            table->sh_link >= elf->e_shnum || !lies_in_file(table, size) ||
            !lies_in_file(&sections[table->sh_link], size))
            continue;
        const Elf64_Shdr *names = &sections[table->sh_link];
        const Elf64_Sym *first = (const Elf64_Sym *)(file + table->sh_offset);
        for (const Elf64_Sym *entry = first; entry < first + table->sh_size / sizeof *first;
             entry++) {
            uintptr_t start = module->load_bias + entry->st_value;
            if (ELF64_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_shndx != SHN_UNDEF &&
                entry->st_name < names->sh_size &&
                is_prefixed_malloc(file + names->sh_offset + entry->st_name,
                                   names->sh_size - entry->st_name) &&
                leads_to(start, 0, &(struct search){ import_takes_pages, MOST_FUNCTIONS }) &&
                function_bypasses_bilge(start, entry->st_size))
                return true;
        }
    }
    return false;
}

bool prefixed_malloc_bypasses_bilge(const struct module *module)
{
    long file = module_open_file(module);
    if (file < 0)
        return false;
    long size = os_syscall(SYS_lseek, file, 0, SEEK_END);
    long mapped = os_syscall(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file);
    os_syscall(SYS_close, file);
    if (mapped < 0)
        return false;
    bool found = search_symbols(module, (const char *)mapped, (size_t)size);
    os_syscall(SYS_munmap, mapped, size);
    return found;
}

bool replaced_malloc_bypasses_bilge(void)
{
    struct symbol symbol = symbol_first("malloc");
    return symbol.module != symbols_own_module() && bypasses_bilge(symbol);
}

bool replaced_new_bypasses_bilge(void)
{
    static const char *const names[] = { "_Znwm", "_Znam", "_ZnwmSt11align_val_t",
                                         "_ZnamSt11align_val_t" };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct symbol symbol = symbol_first(names[i]);
        if (symbol.module == symbols_own_module()) {
            if (!replaced_new_is_passed_on)
                continue;
            symbol = symbol_next(names[i]);
        }
        if (symbol.module && bypasses_bilge(symbol))
            return true;
    }
    return false;
}
