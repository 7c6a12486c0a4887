#include "backtrace/modules.h"

#include "backtrace/file_tables.h"
#include "backtrace/readable.h"
#include "backtrace/writer.h"
#include "os/memory.h"
#include "os/symbols.h"
#include "os/syscall.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    SHELF = 512,
    MAX_MODULES = 1 << 20,
    BUCKETS = 256,
    STORE_SIZE = 64 << 10,
    PATH_ROOM = 2 * PATH_MAX
};

struct entry {
    struct module module;
    uint32_t index;
    const struct link_map *map; /* NULL once unloaded */
    struct entry *next;         /* in the bucket of its load bias */
    struct entry *next_loaded;
    bool is_listed; /* among those */
    struct file_tables tables;
    char path[];
};

struct segments {
    const Elf64_Phdr *headers;
    size_t count;
};

static struct entry *first_shelf[SHELF], **shelves[MAX_MODULES / SHELF];
static struct entry *buckets[BUCKETS], *loaded;
static const struct scope *scope;
static _Atomic uint32_t entry_count;
static char *store, *store_end;

uint32_t modules_count(void)
{
    return entry_count;
}

static struct entry *entry_at(uint32_t index)
{
    return shelves[index / SHELF][index % SHELF];
}

const struct module *modules_get(uint32_t index)
{
    return &entry_at(index)->module;
}

static void decide_owner(struct entry *entry)
{
    static const struct scope by_folder;
    const char *path = entry->module.path;
    entry->module.is_bilge = entry->map == symbols_own_module();
    entry->module.is_users =
        *path == '/' && !entry->module.is_bilge && scope_is_users(scope ? scope : &by_folder, path);
}

bool modules_include_users(void)
{
    for (uint32_t index = 0; index < entry_count; index++)
        if (modules_get(index)->is_users)
            return true;
    return false;
}

void modules_set_scope(const struct scope *new_scope)
{
    if (!writer_enter())
        return;
    scope = new_scope;
    for (uint32_t index = 0; index < entry_count; index++)
        decide_owner(entry_at(index));
    writer_leave();
}

static const struct link_map *map_at(uintptr_t address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

const struct link_map *modules_link_map(uint32_t index)
{
    const struct entry *entry = entry_at(index);
    return map_at(entry->module.start) == entry->map ? entry->map : NULL;
}

bool modules_contain(uintptr_t address)
{
    return map_at(address) != NULL;
}

bool modules_find_rule(uintptr_t instruction, struct unwind_rule *rule)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)instruction, &found) != 0)
        return false;
    /* Of a module with gaps, the loader may name just the segment with the code. */
    uintptr_t start = (uintptr_t)found.dlfo_map_start, end = (uintptr_t)found.dlfo_map_end;
    bool whole = (uintptr_t)found.dlfo_eh_frame - start < end - start;
    *rule =
        rule_find(instruction, found.dlfo_eh_frame, whole ? start : 0, whole ? end : UINTPTR_MAX);
    return true;
}

bool modules_is_loader(uintptr_t address)
{
    const struct link_map *map = map_at(address);
    return map && map->l_addr == _r_debug.r_ldbase;
}

static uintptr_t auxiliary_value(unsigned long type)
{
    int saved = errno;
    uintptr_t value = getauxval(type);
    errno = saved;
    return value;
}

static struct segments segments_at(uintptr_t address)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)address;
    if (readable_around(address).size == 0 || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !modules_contain(address + header->e_phoff))
        return (struct segments){ 0 };
    return (struct segments){ (const Elf64_Phdr *)(address + header->e_phoff), header->e_phnum };
}

static struct segments find_segments(const struct dl_find_object *found, bool is_program)
{
    if (is_program)
        return (struct segments){ (const Elf64_Phdr *)auxiliary_value(AT_PHDR),
                                  auxiliary_value(AT_PHNUM) };
    /* Of a module with gaps, the loader may name just one segment. */
    struct segments segments = segments_at((uintptr_t)found->dlfo_map_start);
    return segments.count ? segments : segments_at(found->dlfo_link_map->l_addr);
}

static void read_build_id(struct module *module, const Elf64_Phdr *segment)
{
    size_t alignment = segment->p_align == 8 ? 8 : 4;
    uintptr_t at = module->load_bias + segment->p_vaddr, end = at + segment->p_filesz;
    while (at + sizeof(Elf64_Nhdr) <= end && modules_contain(at)) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
        uintptr_t content = align_up(at + sizeof *note + note->n_namesz, alignment);
        at = align_up(content + note->n_descsz, alignment);
        if (content + note->n_descsz <= end && note->n_type == NT_GNU_BUILD_ID &&
            note->n_namesz == sizeof ELF_NOTE_GNU && note->n_descsz <= RECORD_MAX_BUILD_ID &&
            memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            module->build_id_size = note->n_descsz;
            memcpy(module->build_id, (const void *)content, note->n_descsz);
        }
    }
}

/* Returns the end of the mapping that starts the module. */
static uintptr_t read_segments(struct module *module, struct segments segments)
{
    uintptr_t first_end = 0;
    for (const Elf64_Phdr *segment = segments.headers; segments.count--; segment++) {
        uintptr_t start = module->load_bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            read_build_id(module, segment);
        if (segment->p_type != PT_LOAD)
            continue;
        if (!first_end) {
            module->start = align_down(start, OS_PAGE_SIZE);
            first_end = align_up(start + segment->p_filesz, OS_PAGE_SIZE);
        }
        module->end = start + segment->p_memsz;
    }
    return first_end;
}

static bool read_link(const char *link, char *path)
{
    static const char deleted[] = " (deleted)";
    long length = os_syscall(SYS_readlink, link, path, PATH_MAX);
    if (length <= 0)
        return false;
    path[length] = '\0';
    long kept = length - (long)strlen(deleted);
    if (kept > 0 && strcmp(path + kept, deleted) == 0)
        path[kept] = '\0';
    return true;
}

static char *append_hex(char *out, uintptr_t value)
{
    for (int shift = (63 - __builtin_clzl(value | 1)) & ~3; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[value >> shift & 15];
    return out;
}

static bool read_mapped_path(uintptr_t start, uintptr_t end, char *path)
{
    char link[64] = "/proc/self/map_files/";
    char *dash = append_hex(link + strlen(link), start);
    *dash = '-';
    append_hex(dash + 1, end);
    return read_link(link, path);
}

/* The kernel is asked first about a relative name, since the program may have changed folder. */
static void find_path(struct entry *entry, bool is_program, uintptr_t first_end)
{
    const char *name = entry->map->l_name;
    char *out = entry->path;
    if (is_program) {
        bool started_through_loader = auxiliary_value(AT_BASE) == 0;
        if (!started_through_loader && read_link("/proc/self/exe", out))
            return;
        name = (const char *)auxiliary_value(AT_EXECFN);
    }
    if (!name)
        name = "";
    if (name[0] != '/' && entry->module.start != auxiliary_value(AT_SYSINFO_EHDR)) {
        if (read_mapped_path(entry->module.start, first_end, out))
            return;
        long size = os_syscall(SYS_getcwd, out, PATH_MAX);
        out += size > 2 ? size - 1 : 0;
        *out++ = '/';
    }
    *(char *)mempcpy(out, name, strnlen(name, PATH_MAX - 1)) = '\0';
}

static bool same_module(const struct module *a, const struct module *b)
{
    return a->load_bias == b->load_bias && a->start == b->start && a->end == b->end &&
           memcmp(a->build_id, b->build_id, sizeof a->build_id) == 0 &&
           strcmp(a->path, b->path) == 0;
}

/* The next entry is drafted in place, because a path is too large for a small stack. */
static struct entry *draft_entry(const struct dl_find_object *found)
{
    if ((size_t)(store_end - store) < sizeof(struct entry) + PATH_ROOM) {
        char *fresh = os_map_private(STORE_SIZE);
        if (!fresh)
            return NULL;
        store = fresh;
        store_end = fresh + STORE_SIZE;
    }
    struct entry *entry = (struct entry *)store;
    *entry = (struct entry){
        .module = { .load_bias = found->dlfo_link_map->l_addr,
                    .start = (uintptr_t)found->dlfo_map_start,
                    .end = (uintptr_t)found->dlfo_map_end,
                    .path = entry->path },
        .index = entry_count,
        .map = found->dlfo_link_map,
    };
    bool is_program = entry->index == 0;
    find_path(entry, is_program, read_segments(&entry->module, find_segments(found, is_program)));
    return entry;
}

static uint32_t count_as_loaded(struct entry *entry, const struct link_map *map)
{
    if (!entry->is_listed) {
        entry->next_loaded = loaded;
        loaded = entry;
    }
    entry->is_listed = true;
    entry->map = map;
    entry->module.is_unloaded = false;
    return entry->index;
}

static bool make_shelf_for(uint32_t index)
{
    if (index < MAX_MODULES && !shelves[index / SHELF])
        shelves[index / SHELF] = index ? os_map_private(sizeof first_shelf) : first_shelf;
    return index < MAX_MODULES && shelves[index / SHELF];
}

static uint32_t note(uintptr_t address, const uint8_t **eh_frame_header)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return RECORD_NONE;
    *eh_frame_header = found.dlfo_eh_frame;
    struct entry **bucket = &buckets[found.dlfo_link_map->l_addr / OS_PAGE_SIZE % BUCKETS];
    for (const struct entry *known = *bucket; known; known = known->next)
        if (known->map == found.dlfo_link_map)
            return known->index;

    struct entry *entry = draft_entry(&found);
    if (!entry)
        return RECORD_NONE;
    for (struct entry *known = *bucket; known; known = known->next)
        if (same_module(&known->module, &entry->module))
            return count_as_loaded(known, entry->map);
    if (!make_shelf_for(entry->index))
        return RECORD_NONE;
    decide_owner(entry);
    store += align_up(sizeof *entry + strlen(entry->path) + 1, _Alignof(struct entry));
    entry->next = *bucket;
    *bucket = shelves[entry->index / SHELF][entry->index % SHELF] = entry;
    entry_count = entry->index + 1;
    return count_as_loaded(entry, entry->map);
}

uint32_t modules_note(uintptr_t address, const uint8_t **eh_frame_header)
{
    if (entry_count == 0 && note((uintptr_t)_r_debug.r_map->l_ld, eh_frame_header) == RECORD_NONE)
        return RECORD_NONE;
    return note(address, eh_frame_header);
}

bool modules_find_in_file(uint32_t index, uintptr_t instruction, struct fde *fde)
{
    return file_tables_find(&entry_at(index)->tables, modules_get(index), instruction, fde);
}

void modules_find_unloaded(void (*report)(uint32_t index))
{
    for (struct entry **link = &loaded, *entry; (entry = *link);) {
        if (entry->index == 0 || map_at(entry->module.start) == entry->map) {
            link = &entry->next_loaded;
            continue;
        }
        *link = entry->next_loaded;
        entry->is_listed = false;
        entry->map = NULL;
        entry->module.is_unloaded = true;
        file_tables_release(&entry->tables);
        report(entry->index);
    }
}

static int note_listed(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    const Elf64_Phdr *segment = info->dlpi_phdr, *end = segment + info->dlpi_phnum;
    while (segment < end && segment->p_type != PT_LOAD)
        segment++;
    if (segment < end && writer_enter()) {
        const uint8_t *eh_frame_header;
        modules_note(info->dlpi_addr + segment->p_vaddr, &eh_frame_header);
        writer_leave();
    }
    return 0;
}

void modules_note_loaded(void)
{
    dl_iterate_phdr(note_listed, NULL);
}
