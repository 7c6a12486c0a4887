#include "text/scope.h"

#include "text/glob.h"
#include "text/text.h"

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

/* Where packages install programs and libraries. Images keep projects in /usr/src and /usr/app. */
static bool in_system_folder(const char *path)
{
    static const char *const folders[] = { "/bin/*",   "/sbin/*",    "/lib/*",   "/lib32/*",
                                           "/lib64/*", "/libexec/*", "/games/*", "/share/*" };
    const char *rest = text_after(path, "/usr") ?: path;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (glob_matches(folders[i], rest))
            return true;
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
