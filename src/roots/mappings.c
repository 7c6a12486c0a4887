#include "roots/mappings.h"

#include "base/scan.h"
#include "os/procfs.h"
#include "text/text.h"

#include <fcntl.h>
#include <sys/mman.h>

/* start-end rwxp offset major:minor inode name */
static struct mapping parse_mapping(const char *line)
{
    struct mapping mapping = { .range.start = scan_number(&line, 16) };
    line++;
    mapping.range.end = scan_number(&line, 16);
    mapping.protection = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
                         (line[3] == 'x' ? PROT_EXEC : 0);
    mapping.shared = line[4] == 's';
    line += strlen(" rwxp");
    mapping.offset = scan_number(&line, 16);
    line = strchrnul(line, ':') + 1;
    scan_number(&line, 16);
    mapping.inode = scan_number(&line, 10);
    mapping.has_file = mapping.inode != 0;
    mapping.name = line + strspn(line, " ");
    return mapping;
}

static bool is_plain(const char *flags)
{
    static const char usual[] = " rd wr mr mw me ac nr sd hg nh rr sr mg ";
    for (; flags[0] == ' ' && flags[1] > ' '; flags += 3)
        if (!memmem(usual, sizeof usual, flags, 3))
            return false;
    return true;
}

static void parse_detail(struct mapping *mapping, const char *line)
{
    static const char *const sizes[] = { "Anonymous:", "Swap:", "Private_Hugetlb:",
                                         "Shared_Hugetlb:" };
    const char *value = text_after(line, "VmFlags:");
    if (value) {
        mapping->plain = is_plain(value);
        mapping->device = strstr(value, " io") || strstr(value, " pf");
        mapping->wiped_on_fork = strstr(value, " wf");
        mapping->minor_faults = strstr(value, " ui");
        mapping->userfault = mapping->minor_faults || strstr(value, " um") || strstr(value, " uw");
        return;
    }
    if (line[0] == 'R' && (value = text_after(line, "Rss:")))
        mapping->resident = scan_number(&value, 10) * 1024;
    if (line[0] == 'P' && (value = text_after(line, "Private_Dirty:")))
        mapping->private_dirty = scan_number(&value, 10) * 1024;
    if ((value = text_after(line, "ProtectionKey:")))
        mapping->has_key = scan_number(&value, 10) != 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (line[0] == sizes[i][0] && (value = text_after(line, sizes[i])))
            mapping->written |= scan_number(&value, 10) > 0;
}

bool mappings_read(struct mappings *mappings, bool detailed)
{
    /* "self" is the main thread, which may have ended. */
    char *text =
        scan_file(mappings->arena,
                  procfs_open(detailed ? "thread-self/smaps" : "thread-self/maps", O_RDONLY));
    if (!text)
        return false;
    for (const char *line; (line = scan_line(&text));) {
        if (*line < 'A' || *line > 'Z')
            vector_push(mappings, parse_mapping(line));
        else if (mappings->count > 0)
            parse_detail(&vector_last(mappings), line);
    }
    return mappings->count > 0;
}

bool mapping_is_memory_file(const struct mapping *mapping)
{
    const char *name = mapping->name;
    return text_after(name, "/dev/zero") || text_after(name, "/dev/shm/") ||
           text_after(name, "/memfd:") || text_after(name, "/SYSV") ||
           text_after(name, "/anon_hugepage") || text_after(name, "/dev/hugepages") ||
           text_after(name, "[anon_shmem:");
}

const struct mapping *mappings_find(const struct mappings *mappings, uintptr_t address)
{
    size_t low = 0, high = mappings->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (range_holds(mappings->items[middle].range, address))
            return &mappings->items[middle];
        if (address < mappings->items[middle].range.start)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}
