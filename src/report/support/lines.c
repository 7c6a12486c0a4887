#include "report/support/lines.h"

#include "report/support/file.h"
#include "report/support/printable.h"
#include "text/text.h"

#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

/* The length of the line break at `text`. */
static size_t line_break(const char *text)
{
    return text_after(text, "\r\n") ? 2 : *text != '\0';
}

bool lines_open(struct lines *lines, struct pool *pool, const char *name, const char *text,
                size_t size, struct failure *failure)
{
    *lines = (struct lines){ pool, failure, printable(pool, name), NULL, 0 };
    if (memchr(text, '\0', size))
        return fail(failure, "%s holds NUL bytes, as UTF-16 does; save it as UTF-8", lines->name);
    lines->rest = pool_copy(pool, text, size);
    size_t number = 1;
    for (const char *line = lines->rest; *line; number++) {
        size_t length = strcspn(line, "\r\n");
        if (length > LINES_MAX_LENGTH)
            return fail(failure, "%s:%zu: the line is longer than %d bytes", lines->name, number,
                        LINES_MAX_LENGTH);
        line += length + line_break(line + length);
    }
    return true;
}

bool lines_open_file(struct lines *lines, struct pool *pool, const char *path,
                     struct failure *failure)
{
    size_t size;
    char *text = file_read(path, LINES_MAX_FILE, &size, failure);
    bool opened = text && lines_open(lines, pool, path, text, size, failure);
    free(text);
    return opened;
}

char *lines_next(struct lines *lines)
{
    while (*lines->rest) {
        char *line = lines->rest, *end = line + strcspn(line, "\r\n");
        lines->rest = end + line_break(end);
        lines->number++;
        while (end > line && strchr(BLANKS, end[-1]))
            end--;
        *end = '\0';
        /* On any line, since files get joined with cat. */
        if (text_after(line, BYTE_ORDER_MARK))
            line += strlen(BYTE_ORDER_MARK);
        line += strspn(line, BLANKS);
        if (*line)
            return line;
    }
    return NULL;
}

bool lines_expected(const struct lines *lines, const char *expected, const char *found)
{
    const char *shown = "the end of the file";
    if (found)
        shown = printable(lines->pool, pool_format(lines->pool, "'%.80s'", found));
    return fail(lines->failure, "%s:%zu: expected %s, but found %s", lines->name, lines->number,
                expected, shown);
}
