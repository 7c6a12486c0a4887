#include "trace/subject.h"

#include "report/load/catalog.h"
#include "report/support/printable.h"
#include "report/symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libiberty/libiberty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void index_modules(struct code_files *files)
{
    const struct report *report = files->report;
    files->by_identity = table_new(report->pool);
    files->by_build_id = table_new(report->pool);
    for (size_t p = 0; p < report->process_count; p++)
        for (size_t m = 0; m < report->processes[p]->module_count; m++) {
            struct module *module = report->processes[p]->modules[m];
            if (module->build_id[0])
                *table_slot(files->by_build_id, module->build_id, strlen(module->build_id)) =
                    module;
        }
}

/* The report may know it under another path. */
static struct module *find_module(struct code_files *files, Elf *elf, const char *path)
{
    const void *id = NULL;
    ssize_t found = dwelf_elf_gnu_build_id(elf, &id);
    size_t size = found < 0 ? 0 : found < RECORD_MAX_BUILD_ID ? (size_t)found : RECORD_MAX_BUILD_ID;
    const char *digits = hexadecimal(files->report->pool, id, size);
    struct module *known = *table_slot(files->by_build_id, digits, strlen(digits));
    return known ? known : catalog_module(files->report, path, id, size, NULL);
}

static void describe_file(struct code_files *files, struct code_file *file, pid_t thread)
{
    const char *name = file->path;
    if (access(name, R_OK) != 0)
        file->path = pool_format(files->report->pool, "/proc/%d/root%s", thread, name);
    struct stat status;
    if (stat(file->path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    GElf_Phdr segment;
    for (int i = 0; !file->module && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD) {
            file->first_address = segment.p_vaddr - segment.p_offset;
            file->module = find_module(files, elf, name);
            file->is_bilge = module_is_bilge(file->module);
            file->is_glibc = module_is_glibc(file->module);
        }
    elf_end(elf);
    close(descriptor);
}

/* `identity` is the end of a line of the maps: device, inode and path. NULL if it is not ELF. */
static struct code_file *find_file(struct subject *subject, const char *identity)
{
    struct code_files *files = subject->files;
    if (!files->by_identity)
        index_modules(files);
    void **slot = table_slot(files->by_identity, identity, strlen(identity));
    struct code_file *file = *slot;
    if (!file) {
        file = *slot = POOL_NEW(files->report->pool, struct code_file, 1);
        file->path = pool_string(files->report->pool, strchr(identity, '/'));
        file->next = files->first;
        files->first = file;
        describe_file(files, file, tracee_any_thread(subject->tracee));
    }
    return file->module ? file : NULL;
}

struct debug_info *code_file_info(struct code_files *files, struct code_file *file)
{
    if (!file->was_opened && !file->is_bilge)
        file->info =
            debug_info_open(file->path, file->module, files->report->settings.debug_folder);
    file->was_opened = true;
    return file->info;
}

void code_files_close(struct code_files *files)
{
    for (struct code_file *file = files->first; file; file = file->next)
        if (file->info)
            debug_info_close(file->info);
    *files = (struct code_files){ .report = files->report };
}

static struct region parse_region(struct subject *subject, char *line, const struct region *before,
                                  bool *before_is_named)
{
    struct region region = { .start = strtoull(line, &line, 16) };
    region.end = strtoull(line + 1, &line, 16);
    region.is_writable = line[1] == 'r' && line[2] == 'w';
    region.is_shared = line[4] == 's';
    uint64_t offset = strtoull(line + 6, &line, 16);
    line[strcspn(line, "\n")] = '\0';
    region.is_main_stack = strstr(line, " [stack]");
    bool is_named = strchr(line, '/');
    if (is_named) {
        region.file = find_file(subject, line);
        bool continues = offset != 0 && before && before->file == region.file;
        if (region.file)
            region.bias = continues ? before->bias : region.start - region.file->first_address;
    } else if (*before_is_named && before->is_writable && before->end == region.start) {
        region.file = before->file;
        region.bias = before->bias;
    }
    *before_is_named = is_named;
    return region;
}

void subject_forget_regions(struct subject *subject)
{
    free(subject->regions);
    subject->regions = NULL;
    subject->region_count = 0;
}

void subject_read_regions(struct subject *subject)
{
    char path[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", tracee_any_thread(subject->tracee));
    FILE *maps = fopen(path, "re");
    if (!maps)
        return;
    size_t line_room = 0, room = 0, count = 0;
    for (bool is_named = false; getline(&line, &line_room, maps) > 0; count++) {
        if (count == room)
            subject->regions = xrealloc(subject->regions, (room += 256) * sizeof(struct region));
        subject->regions[count] =
            parse_region(subject, line, count ? &subject->regions[count - 1] : NULL, &is_named);
    }
    subject->region_count = count;
    free(line);
    fclose(maps);
}

static int compare_with_region(const void *key, const void *item)
{
    const struct region *region = item;
    uint64_t address = *(const uint64_t *)key;
    return (address >= region->end) - (address < region->start);
}

const struct region *subject_region(const struct subject *subject, uint64_t address)
{
    return subject->regions ? bsearch(&address, subject->regions, subject->region_count,
                                      sizeof(struct region), compare_with_region)
                            : NULL;
}

const struct region *subject_code(struct subject *subject, uint64_t pc)
{
    if (!subject_region(subject, pc))
        subject_read_regions(subject);
    return subject_region(subject, pc);
}

struct code_point subject_point(struct subject *subject, uint64_t pc)
{
    const struct region *region = subject_code(subject, pc);
    if (!region || !region->file)
        return (struct code_point){ .address = pc };
    struct code_point point = { region->file, code_file_info(subject->files, region->file),
                                pc - region->bias, NULL };
    if (point.info)
        point.scope = debug_info_scope(point.info, point.address);
    return point;
}

struct code_scope *scope_function(struct code_scope *scope)
{
    while (scope && scope->outer && dwarf_tag(&scope->die) != DW_TAG_inlined_subroutine)
        scope = scope->outer;
    return scope;
}

struct code_scope *scope_outermost(struct code_scope *scope)
{
    while (scope && scope->outer)
        scope = scope->outer;
    return scope;
}

bool scope_is_within(const struct code_scope *scope, const struct code_scope *outer)
{
    while (scope && scope != outer)
        scope = scope->outer;
    return scope != NULL;
}

int point_line(struct code_point point)
{
    Dwarf_Die unit;
    Dwarf_Line *line = point.info ? debug_info_line(point.info, point.address, &unit) : NULL;
    int number = 0;
    return line && dwarf_lineno(line, &number) == 0 ? number : 0;
}
