#include "tools/bilge/launch/library.h"

#include "text/text.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* LD_PRELOAD cannot quote a space or a colon, so such a path gets a link. The link stays, since
 * daemons may exec long after the launcher has gone. */
static bool replace_by_link(char path[PATH_MAX], struct failure *failure)
{
    char folder[64], link[128];
    snprintf(folder, sizeof folder, "/tmp/bilge-%u", geteuid());
    snprintf(link, sizeof link, "%s/libbilge.so.%016lx", folder, text_hash(path));

    struct stat status;
    if (mkdir(folder, S_IRWXU) == 0)
        chmod(folder, S_IRWXU | S_IXGRP | S_IXOTH);
    bool is_ours = lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
                   status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
    if (!is_ours || (symlink(path, link) != 0 && errno != EEXIST))
        return fail(failure,
                    "%s cannot be preloaded, since its path has a space, colon or $, and %s cannot "
                    "safely hold a link to it; move bilge elsewhere",
                    path, folder);
    snprintf(path, PATH_MAX, "%s", link);
    return true;
}

bool library_find(char path[PATH_MAX], struct failure *failure)
{
    char program[PATH_MAX], bytes[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", program) &&
        !realpath((const char *)getauxval(AT_EXECFN), program))
        return fail(failure, "cannot tell where bilge is installed: %s", strerror(errno));

    const char *folder = dirname(program);
    static const char *const places[] = { ".libs", LIBDIR_FROM_BINDIR };
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        struct text_buffer candidate = TEXT_BUFFER(bytes);
        text_add(&candidate, folder, "/", places[i], "/libbilge.so");
        if (realpath(candidate.bytes, path))
            return !strpbrk(path, " :$") || replace_by_link(path, failure);
    }
    return fail(failure, "cannot find %s: %s; install bilge again", bytes, strerror(errno));
}
