#include "report/symbols/sources.h"

#include "report/support/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_SOURCE_SIZE = 64 << 20, MAX_LINE_KEPT = 4096, MAX_LINE_QUOTED = 160 };

struct sources {
    struct pool *pool;
    struct table *paths, *files;
};

struct source_file {
    time_t modified;
    const char **lines; /* each runs to a newline or a NUL */
    size_t line_count;
};

struct sources *sources_new(struct pool *pool)
{
    struct sources *sources = POOL_NEW(pool, struct sources, 1);
    *sources = (struct sources){ pool, table_new(pool), table_new(pool) };
    return sources;
}

const char *sources_path(struct sources *sources, const char *folder, const char *file)
{
    char joined[PATH_MAX], real[PATH_MAX];
    bool is_relative = file[0] != '/' && folder && folder[0] == '/';
    snprintf(joined, sizeof joined, "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "",
             file);
    void **slot = table_slot(sources->paths, joined, strlen(joined));
    if (!*slot)
        *slot =
            pool_string(sources->pool, joined[0] == '/' && realpath(joined, real) ? real : joined);
    return *slot;
}

static struct source_file *read_source(struct pool *pool, const char *path)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct source_file *file = POOL_NEW(pool, struct source_file, 1);
    struct stat status;
    struct failure ignored;
    size_t size;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
    char *bytes = is_file ? file_read(path, MAX_SOURCE_SIZE, &size, &ignored) : NULL;
    if (!bytes)
        return file;
    file->modified = status.st_mtime;
    const char *line = pool_copy(pool, bytes, size);
    free(bytes);
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    while (*line) {
        POOL_APPEND(pool, file->lines, file->line_count) = line;
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return file;
}

const char *const *sources_lines(struct sources *sources, const char *path, time_t built,
                                 size_t *count)
{
    void **slot = table_slot(sources->files, path, strlen(path));
    if (!*slot)
        *slot = read_source(sources->pool, path);
    const struct source_file *file = *slot;
    *count = file->modified > built ? 0 : file->line_count;
    return *count ? file->lines : NULL;
}

const char *sources_line(struct sources *sources, const char *path, uint32_t line, time_t built)
{
    size_t count;
    const char *const *lines = sources_lines(sources, path, built, &count);
    if (line == 0 || line > count)
        return NULL;
    const char *start = lines[line - 1];
    size_t length = strcspn(start, "\r\n");
    if (length == strspn(start, " \t"))
        return NULL;
    return pool_copy(sources->pool, start, length < MAX_LINE_KEPT ? length : MAX_LINE_KEPT);
}

const char *source_quotation(struct pool *pool, const char *line)
{
    const char *start = line + strspn(line, " \t");
    char *text = pool_format(pool, "%.*s%s", MAX_LINE_QUOTED, start,
                             strlen(start) > MAX_LINE_QUOTED ? "..." : "");
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return text;
}
