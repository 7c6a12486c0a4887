#include "naming.h"

#include "os/clock.h"
#include "report/file.h"

#include <string.h>
#include <sys/stat.h>

const char *name_as_pattern(struct arena *arena, const char *path)
{
    char *pattern = ARENA_NEW(arena, char, 2 * strlen(path) + 1);
    for (char *out = pattern; *path; *out++ = *path++)
        if (*path == '%')
            *out++ = '%';
    return pattern;
}

bool name_is_available(const char *path, uint64_t own_since_ns)
{
    struct stat status;
    return stat(path, &status) != 0 ||
           (uint64_t)status.st_mtim.tv_sec * OS_SECOND + (uint64_t)status.st_mtim.tv_nsec >=
               own_since_ns;
}

const char *name_with_pid(struct arena *arena, const char *path, uint32_t pid,
                          uint64_t own_since_ns)
{
    const char *dot = strrchr(path, '.');
    if (strcmp(dot, ".gz") == 0)
        dot -= strlen(".pb");
    int stem = (int)(dot - path);
    const char *name = arena_format(arena, "%.*s.%u%s", stem, path, pid, dot);
    for (unsigned turn = 2; !name_is_available(name, own_since_ns); turn++)
        name = arena_format(arena, "%.*s.%u-%u%s", stem, path, pid, turn, dot);
    return name;
}

bool name_is_taken_over(const char *path, bool refreshed)
{
    return file_is_written_in_place(path) ||
           (refreshed && strcasecmp(strrchr(path, '.'), ".prom") == 0);
}
