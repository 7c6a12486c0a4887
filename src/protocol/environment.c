#include "protocol/environment.h"

#include <string.h>

#define PRELOAD_PREFIX "LD_PRELOAD="
#define PRELOAD_SEPARATORS ": "
#define HIDE_PRELOAD "hide-preload=1:"
#define TUNABLES_VARIABLE "GLIBC_TUNABLES"
#define SPARE_TLS "glibc.rtld.optional_static_tls="
#define SPARE_TLS_MARK ":bilge.added=1" /* the loader passes over a name that it does not know */

enum { USUAL_SPARE_TLS = 512, OWN_TLS = 4096, LONGEST_NUMBER = 20 };

static const char *value_of(const char *entry, const char *name)
{
    const char *rest = text_after(entry, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

static size_t count_of(char *const *entries)
{
    size_t count = 0;
    while (entries && entries[count])
        count++;
    return count;
}

static char **find_last(char *const *entries, const char *name)
{
    for (size_t i = count_of(entries); i-- > 0;)
        if (value_of(entries[i], name))
            return (char **)&entries[i];
    return NULL;
}

const char *environment_get(char *const *entries, const char *name)
{
    char **entry = find_last(entries, name);
    return entry ? value_of(*entry, name) : NULL;
}

/* Any copy of the library counts: two in one process would fight over the heap. */
static bool is_bilge(const char *item, size_t length)
{
    const char *slash = memrchr(item, '/', length);
    return text_after(slash ? slash + 1 : item, "libbilge.so");
}

/* Whether the list has bilge in it. Copies the other items if `others` is given. */
static bool sift_preloads(const char *list, struct text_buffer *others)
{
    bool found = false;
    while (list && *list) {
        size_t length = strcspn(list, PRELOAD_SEPARATORS);
        size_t with_separator = length + (list[length] != '\0');
        if (is_bilge(list, length))
            found = true;
        else if (others)
            text_add_bytes(others, list, with_separator);
        list += with_separator;
    }
    return found;
}

static size_t array_room(char *const *entries)
{
    return (count_of(entries) + 4) * sizeof *entries;
}

size_t environment_room(char *const *entries, const struct inheritance *inheritance)
{
    const char *theirs = environment_get(entries, "LD_PRELOAD");
    const char *tunables = environment_get(entries, TUNABLES_VARIABLE);
    return array_room(entries) + sizeof(TUNABLES_VARIABLE "=:" SPARE_TLS SPARE_TLS_MARK) +
           LONGEST_NUMBER + (tunables ? strlen(tunables) : 0) +
           sizeof(PRELOAD_PREFIX ": " PARENT_VARIABLE "= " HIDE_PRELOAD NO_LOCKS) +
           (theirs ? strlen(theirs) : 0) +
           (inheritance ? strlen(inheritance->library) + strlen(inheritance->options) : 0);
}

/* The last setting of the spare TLS, which is the one that counts, or NULL. */
static char *find_spare_tls(const char *tunables)
{
    char *last = NULL;
    for (char *at; tunables && (at = strstr(tunables, SPARE_TLS)); tunables = at + 1)
        last = at;
    return last;
}

/* An octal one comes out too large, which does no harm. */
static uint64_t read_number(const char *at)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t number = 0, base = text_after(at, "0x") ? 16 : 10;
    const char *digit;
    for (at += base == 16 ? 2 : 0; *at >= '0' && (digit = memchr(digits, *at | ' ', base)); at++)
        number = number * base + (uint64_t)(digit - digits);
    return number;
}

static void add_tunables(struct text_buffer *text, const char *theirs)
{
    const char *setting = find_spare_tls(theirs);
    uint64_t spare = setting ? read_number(setting + strlen(SPARE_TLS)) : USUAL_SPARE_TLS;
    text_add(text, TUNABLES_VARIABLE, "=", theirs ? theirs : "", theirs ? ":" : "", SPARE_TLS);
    text_add_number(text, spare + OWN_TLS, 10);
    text_add_bytes(text, SPARE_TLS_MARK, sizeof SPARE_TLS_MARK);
}

char **environment_for_child(char *const *entries, const struct inheritance *inheritance,
                             void *room)
{
    char **copy = room;
    size_t count = count_of(entries), array_size = array_room(entries);
    struct text_buffer text = text_buffer_over((char *)room + array_size,
                                               environment_room(entries, inheritance) - array_size);
    for (size_t i = 0; i < count; i++)
        copy[i] = entries[i];
    copy[count] = NULL;

    const char *theirs = environment_get(entries, "LD_PRELOAD");
    bool preloaded = sift_preloads(theirs, NULL);
    if (!inheritance) {
        text_add(&text, PRELOAD_PREFIX);
        if (sift_preloads(theirs, &text))
            *find_last(copy, "LD_PRELOAD") = text.bytes;
        return copy;
    }
    if (!preloaded) {
        copy[count++] = text.bytes;
        text_add(&text, PRELOAD_PREFIX, inheritance->library, theirs ? ":" : NULL, theirs);
        text_add_bytes(&text, "", 1);
    }
    if (inheritance->audited) {
        copy[count++] = text.bytes + text.length;
        add_tunables(&text, environment_get(entries, TUNABLES_VARIABLE));
    }
    copy[count++] = text.bytes + text.length;
    text_add(&text, PARENT_VARIABLE, "=", inheritance->may_hold_locks ? "" : NO_LOCKS,
             preloaded ? "" : HIDE_PRELOAD, inheritance->options);
    copy[count] = NULL;
    return copy;
}

static char **take_out(char **entries, char **entry, bool from_kernel)
{
    if (!from_kernel) {
        memmove(entry, entry + 1, count_of(entry) * sizeof *entry);
        return entries;
    }
    char *taken = *entry;
    memmove(entries + 1, entries, (size_t)(entry - entries) * sizeof *entry);
    *entries = taken;
    return entries + 1;
}

/* A shell in between merges two entries of one name into the later. */
static bool original_remains(char **entries, char **added, const char *name)
{
    while (entries < added && !value_of(*entries, name))
        entries++;
    return entries < added;
}

static char **hide_tunables(char **entries, bool from_kernel)
{
    char **entry = find_last(entries, TUNABLES_VARIABLE);
    char *added = entry ? find_spare_tls(*entry) : NULL;
    if (!added || strcmp(strchrnul(added, ':'), SPARE_TLS_MARK) != 0)
        return entries;
    if (added[-1] == '=' || original_remains(entries, entry, TUNABLES_VARIABLE))
        return take_out(entries, entry, from_kernel);
    added[-1] = '\0';
    return entries;
}

char **environment_hide(char **entries, bool hide_preload, bool from_kernel)
{
    char **parent = find_last(entries, PARENT_VARIABLE);
    if (parent)
        entries = take_out(entries, parent, from_kernel);
    entries = hide_tunables(entries, from_kernel);

    char **preload = hide_preload ? find_last(entries, "LD_PRELOAD") : NULL;
    char *list = preload ? *preload + strlen(PRELOAD_PREFIX) : NULL;
    size_t length = list ? strcspn(list, PRELOAD_SEPARATORS) : 0;
    if (!list || !is_bilge(list, length))
        return entries;

    if (!list[length] || original_remains(entries, preload, "LD_PRELOAD"))
        return take_out(entries, preload, from_kernel);
    memmove(list, list + length + 1, strlen(list + length));
    return entries;
}
