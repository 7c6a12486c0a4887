#include "os/headroom.h"

#include "base/scan.h"
#include "os/procfs.h"
#include "os/syscall.h"

#include <fcntl.h>

struct hierarchy {
    const char *marker; /* of its line in /proc/self/cgroup */
    const char *mount;
    const char *limit, *usage, *idle_cache_label, *active_cache_label;
};

static const struct hierarchy hierarchies[] = {
    { ":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
      "\ntotal_inactive_file ", "\ntotal_active_file " },
    { "0::", "/sys/fs/cgroup", "/memory.max", "/memory.current", "\ninactive_file ",
      "\nactive_file " },
};

static const char *read_in(const struct bytes *folder, const char *name)
{
    struct bytes path;
    vector_copy(&path, folder, folder->arena);
    vector_append(&path, name, strlen(name) + 1);
    return scan_file(path.arena, os_syscall(SYS_openat, AT_FDCWD, path.items, O_CLOEXEC));
}

typedef size_t group_figure(const struct hierarchy *hierarchy, const struct bytes *folder);

static size_t limit_in(const struct hierarchy *hierarchy, const struct bytes *folder)
{
    const uint64_t no_limit = (uint64_t)1 << 60;
    uint64_t limit = scan_field(read_in(folder, hierarchy->limit), "", 10, 0);
    return limit == 0 || limit >= no_limit ? SIZE_MAX : limit;
}

static size_t room_beside_cache(const struct hierarchy *hierarchy, const struct bytes *folder,
                                bool takes_active)
{
    uint64_t limit = limit_in(hierarchy, folder);
    if (limit == SIZE_MAX)
        return SIZE_MAX;
    uint64_t usage = scan_field(read_in(folder, hierarchy->usage), "", 10, 0);
    const char *statistics = read_in(folder, "/memory.stat");
    limit += scan_field(statistics, hierarchy->idle_cache_label, 10, 0);
    if (takes_active)
        limit += scan_field(statistics, hierarchy->active_cache_label, 10, 0);
    return limit > usage ? limit - usage : 0;
}

static size_t room_in(const struct hierarchy *hierarchy, const struct bytes *folder)
{
    return room_beside_cache(hierarchy, folder, false);
}

static size_t most_room_in(const struct hierarchy *hierarchy, const struct bytes *folder)
{
    return room_beside_cache(hierarchy, folder, true);
}

/* In a container the mount may start lower than the path says, so missing levels are passed over.
 */
static size_t least_up_from(struct arena *arena, const struct hierarchy *hierarchy,
                            const char *path, group_figure *figure)
{
    struct bytes folder = { .arena = arena };
    size_t root = strlen(hierarchy->mount), least = SIZE_MAX;
    vector_append(&folder, hierarchy->mount, root);
    vector_append(&folder, path, strcspn(path, "\n"));
    for (;;) {
        size_t room = figure(hierarchy, &folder);
        least = room < least ? room : least;
        if (folder.count == root)
            return least;
        while (folder.count > root && folder.items[--folder.count] != '/')
            continue;
    }
}

/* The labels are those of /proc/meminfo. A cgroup is taken to be allowed all of the swap. */
static size_t least_of_all(struct arena *arena, const char *label, group_figure *figure,
                           const char *swap_label)
{
    const char *machine = scan_file(arena, procfs_open("meminfo", O_RDONLY));
    size_t least = scan_field(machine, label, 10, SIZE_MAX >> 10) << 10;
    size_t swap = swap_label ? scan_field(machine, swap_label, 10, 0) << 10 : 0;
    const char *groups = scan_file(arena, procfs_open("self/cgroup", O_RDONLY));
    for (size_t i = 0; groups && i < sizeof hierarchies / sizeof *hierarchies; i++) {
        const char *line = strstr(groups, hierarchies[i].marker);
        if (line) {
            size_t room =
                least_up_from(arena, &hierarchies[i], line + strlen(hierarchies[i].marker), figure);
            return (room < least ? room : least) + swap;
        }
    }
    return least + swap;
}

size_t os_memory_headroom(struct arena *arena)
{
    return least_of_all(arena, "MemAvailable:", room_in, NULL);
}

size_t os_memory_headroom_with_swap(struct arena *arena)
{
    return least_of_all(arena, "MemAvailable:", room_in, "SwapFree:");
}

size_t os_memory_headroom_at_most(struct arena *arena)
{
    return least_of_all(arena, "MemAvailable:", most_room_in, "SwapFree:");
}

size_t os_memory_limit(struct arena *arena)
{
    return least_of_all(arena, "MemTotal:", limit_in, "SwapTotal:");
}

size_t os_resident_bytes(struct arena *arena)
{
    const char *status = scan_file(arena, procfs_open("thread-self/status", O_RDONLY));
    return scan_field(status, "VmRSS:", 10, 0) << 10;
}

size_t os_private_resident_bytes(struct arena *arena)
{
    const char *status = scan_file(arena, procfs_open("thread-self/status", O_RDONLY));
    return scan_field(status, "RssAnon:", 10, 0) << 10;
}
