/* Whose module is this: the user's or the system's? Allocates nothing. Context: anywhere. */
#ifndef BILGE_TEXT_SCOPE_H
#define BILGE_TEXT_SCOPE_H

#include <stdbool.h>
#include <stddef.h>

enum { TEXT_LIST_MAX = 64 };

struct text_list {
    size_t count;
    const char *items[TEXT_LIST_MAX];
};

/* --only, --skip and --system. A pattern may match the whole path, or its end from any slash on. */
struct scope {
    struct text_list only, skip;
    bool system;
};

/* `path` is absolute. --skip comes first, then --only, then --system, then the folder. */
bool scope_is_users(const struct scope *scope, const char *path);

/* Whether it is a library that is known to store pointers where no scan can see them. */
bool module_hides_pointers(const char *path);

#endif
