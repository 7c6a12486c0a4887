#include "backtrace/file_tables.h"

#include "backtrace/modules.h"
#include "backtrace/readable.h"
#include "os/memory.h"
#include "os/syscall.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

static bool read_at(long file, void *bytes, size_t size, uint64_t offset)
{
    return os_syscall(SYS_pread64, file, bytes, size, offset) == (long)size;
}

long module_open_file(const struct module *module)
{
    Elf64_Ehdr elf = { 0 };
    long file = os_syscall(SYS_openat, AT_FDCWD, module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 ||
        (read_at(file, &elf, sizeof elf, 0) && readable_around(module->start).size > 0 &&
         memcmp(&elf, (const void *)module->start, sizeof elf) == 0))
        return file;
    os_syscall(SYS_close, file);
    return -1;
}

static bool read_section_header(long file, const Elf64_Ehdr *elf, size_t index, Elf64_Shdr *section)
{
    return read_at(file, section, sizeof *section, elf->e_shoff + index * sizeof *section);
}

static struct reader copy_section(long file, const Elf64_Shdr *section)
{
    void *copy = os_map_private(section->sh_size);
    if (copy && read_at(file, copy, section->sh_size, section->sh_offset))
        return (struct reader){ (uintptr_t)copy, (uintptr_t)copy + section->sh_size };
    if (copy)
        os_unmap(copy, section->sh_size);
    return (struct reader){ 0 };
}

static void read_sections(struct file_tables *tables, const struct module *module, long file)
{
    Elf64_Ehdr elf = { 0 };
    Elf64_Shdr names = { 0 }, section = { 0 };
    if (!read_at(file, &elf, sizeof elf, 0) ||
        !read_section_header(file, &elf, elf.e_shstrndx, &names))
        return;
    for (size_t i = 0; i < elf.e_shnum && read_section_header(file, &elf, i, &section); i++) {
        char name[sizeof ".debug_frame" + 1] = "";
        if (section.sh_type == SHT_NOBITS || section.sh_flags & SHF_COMPRESSED || !section.sh_size)
            continue;
        os_syscall(SYS_pread64, file, name, sizeof name - 1, names.sh_offset + section.sh_name);
        uintptr_t start = module->load_bias + section.sh_addr;
        if (strcmp(name, ".eh_frame") == 0 && start >= module->start && start < module->end &&
            section.sh_size <= module->end - start)
            tables->eh_frame.bytes = (struct reader){ start, start + section.sh_size };
        else if (strcmp(name, ".debug_frame") == 0 && !tables->debug_frame.bytes.at)
            tables->debug_frame =
                (struct frame_section){ copy_section(file, &section), true, module->load_bias };
    }
}

/* Gives the count. `index` may be NULL. */
static size_t list_entries(const struct frame_section *section, struct range *index)
{
    size_t count = 0;
    for (struct reader rest = section->bytes; rest.at < rest.end;) {
        struct fde fde;
        if (fde_read(&fde, section, rest.at) && fde.size > 0) {
            if (index)
                index[count] = (struct range){ fde.function, rest.at };
            count++;
        }
        read_take(&rest, read_fixed(&rest, 4));
    }
    return count;
}

static void read_tables(struct file_tables *tables, const struct module *module)
{
    tables->was_read = true;
    long file = module_open_file(module);
    if (file < 0)
        return;
    read_sections(tables, module, file);
    os_syscall(SYS_close, file);
    size_t first = list_entries(&tables->eh_frame, NULL);
    size_t count = first + list_entries(&tables->debug_frame, NULL);
    tables->index = count ? os_map_private(count * sizeof *tables->index) : NULL;
    if (!tables->index)
        return;
    list_entries(&tables->eh_frame, tables->index);
    list_entries(&tables->debug_frame, tables->index + first);
    ranges_sort(tables->index, count);
    tables->count = count;
}

bool file_tables_find(struct file_tables *tables, const struct module *module,
                      uintptr_t instruction, struct fde *fde)
{
    if (!tables->was_read)
        read_tables(tables, module);
    if (!tables->index)
        return false;
    const struct range *row = tables->index;
    for (size_t count = tables->count; count > 1; count -= count / 2)
        if (row[count / 2].start <= instruction)
            row += count / 2;
    bool in_module = row->end >= module->start && row->end < module->end;
    return fde_read(fde, in_module ? &tables->eh_frame : &tables->debug_frame, row->end) &&
           instruction - fde->function < fde->size;
}

void file_tables_release(struct file_tables *tables)
{
    struct reader copy = tables->debug_frame.bytes;
    if (copy.at)
        os_unmap((void *)copy.at, copy.end - copy.at);
    if (tables->index)
        os_unmap(tables->index, tables->count * sizeof *tables->index);
    *tables = (struct file_tables){ 0 };
}
