#include "tools/bilge/session/naming.h"

#include "os/clock.h"
#include "report/support/file.h"

#include <string.h>
#include <sys/stat.h>

const char *name_as_pattern(struct pool *pool, const char *path)
{
    char *pattern = POOL_NEW(pool, char, 2 * strlen(path) + 1);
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

const char *name_with_pid(struct pool *pool, const char *path, uint32_t pid, uint64_t own_since_ns)
{
    const char *dot = strrchr(path, '.');
    if (strcmp(dot, ".gz") == 0)
        dot -= strlen(".pb");
    int stem = (int)(dot - path);
    const char *name = pool_format(pool, "%.*s.%u%s", stem, path, pid, dot);
    for (unsigned turn = 2; !name_is_available(name, own_since_ns); turn++)
        name = pool_format(pool, "%.*s.%u-%u%s", stem, path, pid, turn, dot);
    return name;
}

bool name_is_taken_over(const char *path, bool refreshed)
{
    return file_is_written_in_place(path) ||
           (refreshed && strcasecmp(strrchr(path, '.'), ".prom") == 0);
}
