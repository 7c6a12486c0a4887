#include "text/scope.h"

#include "text/glob.h"

#include <string.h>

static bool any_matches(const struct text_list *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (glob_matches(patterns->items[i], path))
            return true;
        for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
            if (glob_matches(patterns->items[i], slash + 1))
                return true;
    }
    return false;
}

static bool in_system_folder(const char *path)
{
    static const char *const folders[] = { "/usr/*", "/lib/*", "/lib64/*", "/bin/*", "/sbin/*" };
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (glob_matches(folders[i], path))
            return !glob_matches("/usr/local/*", path);
    return false;
}

bool scope_is_users(const struct scope *scope, const char *path)
{
    if (any_matches(&scope->skip, path))
        return false;
    if (scope->only.count > 0)
        return any_matches(&scope->only, path);
    return scope->system || !in_system_folder(path);
}

bool module_hides_pointers(const char *path)
{
    /* fontconfig links its patterns by offsets, so that its caches can be mapped. */
    return glob_matches("*/libfontconfig*.so*", path);
}
