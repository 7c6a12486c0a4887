#include "report/symbols/statements.h"

#include "report/symbols/debug_info.h"
#include "report/symbols/sources.h"
#include "text/text.h"

#include <libiberty/safe-ctype.h>
#include <stdlib.h>
#include <string.h>

struct statements {
    struct pool *pool;
    struct sources *sources;
    struct table *files, *build_times;
};

struct split_file {
    struct statement *statements;
    size_t count;
};

struct statements *statements_new(struct pool *pool)
{
    struct statements *statements = POOL_NEW(pool, struct statements, 1);
    *statements = (struct statements){ pool, sources_new(pool), table_new(pool), table_new(pool) };
    return statements;
}

/* Adds the line's code to the hash, and returns whether it ends a statement. */
static bool hash_line(const char *line, uint32_t *hash)
{
    line += strspn(line, " \t");
    if (*line == '#' || text_after(line, "* "))
        return false;
    bool ends = false;
    for (; *line && *line != '\n' && !text_after(line, "//") && !text_after(line, "/*"); line++) {
        ends |= strchr(";{}", *line) != NULL;
        if (!ISSPACE(*line))
            *hash = (*hash ^ (unsigned char)*line) * 16777619U; /* FNV's prime */
    }
    return ends;
}

static struct split_file *split(struct pool *pool, const char *const *lines, size_t count)
{
    struct split_file *file = POOL_NEW(pool, struct split_file, 1);
    struct statement *first = file->statements = POOL_NEW(pool, struct statement, count);
    for (size_t i = 0; i < count; i++) {
        struct statement *statement = &file->statements[file->count];
        statement->last_line = (uint32_t)i + 1;
        bool ends_function = *lines[i] == '}' || i + 1 == count;
        file->count += hash_line(lines[i], &statement->hash) || ends_function;
        for (const struct statement *start = first; ends_function && first <= statement; first++) {
            first->first = start;
            first->last = statement;
        }
    }
    return file;
}

static int compare_line(const void *key, const void *item)
{
    uint32_t line = *(const uint32_t *)key;
    const struct statement *statement = item;
    return line > statement->last_line ? 1 : line > statement[-1].last_line ? 0 : -1;
}

const struct statement *statement_at(struct statements *statements, const struct module *module,
                                     const struct place *place)
{
    /* A module's file does not stay open. */
    void **built = table_slot_of(statements->build_times, module);
    if (!*built && module->debug_info)
        *built = pool_copy(statements->pool, &module->debug_info->status.st_mtime, sizeof(time_t));
    if (!*built || !place->file || !place->line)
        return NULL;
    size_t count;
    const char *const *lines =
        sources_lines(statements->sources, place->file, *(time_t *)*built, &count);
    if (place->line > count)
        return NULL;
    void **slot = table_slot_of(statements->files, lines);
    const struct split_file *file = *slot = *slot ?: split(statements->pool, lines, count);
    if (place->line <= file->statements->last_line)
        return file->statements;
    return bsearch(&place->line, file->statements + 1, file->count - 1, sizeof *file->statements,
                   compare_line);
}
