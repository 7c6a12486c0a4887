#include "base/scan.h"

#include "os/syscall.h"
#include "text/text.h"

#include <dirent.h>

enum { READ_SIZE = 4096 };

char *scan_file(struct arena *arena, long file)
{
    if (file < 0)
        return NULL;
    struct bytes text = { .arena = arena };
    long got;
    do {
        vector_reserve(&text, READ_SIZE);
        got = os_syscall(SYS_read, file, text.items + text.count, text.capacity - text.count);
        text.count += got > 0 ? (size_t)got : 0;
    } while (got > 0);
    os_syscall(SYS_close, file);
    text.items[text.count] = '\0';
    return got == 0 ? text.items : NULL;
}

bool scan_numbered_entries(long directory, struct indexes *numbers)
{
    if (directory < 0)
        return false;
    _Alignas(struct dirent64) char entries[2 * READ_SIZE] = { 0 };
    long got;
    while ((got = os_syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0) {
        for (long at = 0; at < got;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            const char *name = entry->d_name;
            if (*name != '.')
                vector_push(numbers, (uint32_t)scan_number(&name, 10));
            at += entry->d_reclen;
        }
    }
    os_syscall(SYS_close, directory);
    return got == 0;
}

char *scan_line(char **text)
{
    char *line = *text;
    if (!*line)
        return NULL;
    *text = strchrnul(line, '\n');
    if (**text)
        *(*text)++ = '\0';
    return line;
}

uint64_t scan_number(const char **text, unsigned base)
{
    const char *at = *text;
    while (*at == ' ' || *at == '\t')
        at++;
    uint64_t number = 0;
    for (;; at++) {
        unsigned digit = *at >= 'a' ? (unsigned)(*at - 'a' + 10) : (unsigned)(*at - '0');
        if (digit >= base || (*at > '9' && *at < 'a'))
            break;
        number = number * base + digit;
    }
    *text = at;
    return number;
}

uint64_t scan_field(const char *text, const char *label, unsigned base, uint64_t absent)
{
    const char *at = text ? strstr(text, label) : NULL;
    if (!at)
        return absent;
    at += strlen(label);
    return scan_number(&at, base);
}

struct numbered_path numbered_path(const char *before, uint32_t number, const char *after)
{
    struct numbered_path path;
    struct text_buffer text = TEXT_BUFFER(path.text);
    text_add(&text, before);
    text_add_number(&text, number, 10);
    text_add(&text, after);
    return path;
}
