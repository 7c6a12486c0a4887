#include "report/support/printable.h"

#include <libiberty/safe-ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The length of the character that starts the text, or 0 if it is not UTF-8. */
static size_t decode(const unsigned char *text, uint32_t *code)
{
    static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    *code = text[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;
    size_t length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* Controls, line separators, changes of direction, and the two characters that XML forbids. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static size_t clean_prefix(const char *text, bool allow_controls)
{
    size_t size = 0;
    while (text[size]) {
        uint32_t code;
        size_t length = decode((const unsigned char *)text + size, &code);
        if (length == 0 || (!allow_controls && is_control(code)))
            break;
        size += length;
    }
    return size;
}

static const char *escape(struct pool *pool, const char *text, bool allow_controls)
{
    enum { ESCAPE_SIZE = 4 };
    if (!text[clean_prefix(text, allow_controls)])
        return text;
    char *escaped = pool_allocate(pool, strlen(text) + 1, ESCAPE_SIZE);
    for (char *end = escaped; *text;) {
        size_t clean = clean_prefix(text, allow_controls);
        end = mempcpy(end, text, clean);
        text += clean;
        if (*text)
            end += snprintf(end, ESCAPE_SIZE + 1, "\\x%02x", (unsigned char)*text++);
    }
    return escaped;
}

const char *valid_utf8(struct pool *pool, const char *text)
{
    return escape(pool, text, true);
}

const char *printable(struct pool *pool, const char *text)
{
    return escape(pool, text, false);
}

const char *shell_quoted(struct pool *pool, const char *word)
{
    bool is_plain = *word, needs_escapes = word[clean_prefix(word, false)];
    for (const char *at = word; *at; at++)
        is_plain &= ISALNUM(*at) || strchr("%+,-./:=@_", *at);
    if (is_plain)
        return word;
    char *text = POOL_NEW(pool, char, 4 * strlen(word) + sizeof "$''"), *end = text;
    end = stpcpy(end, needs_escapes ? "$'" : "'");
    for (; *word; word++)
        if (*word == '\'')
            end = stpcpy(end, needs_escapes ? "\\'" : "'\\''");
        else
            end = *word == '\\' && needs_escapes ? stpcpy(end, "\\\\") : mempcpy(end, word, 1);
    *end = '\'';
    return printable(pool, text);
}

const char *hexadecimal(struct pool *pool, const void *bytes, size_t size)
{
    char *digits = pool_allocate(pool, size + 1, 2);
    for (size_t i = 0; i < size; i++)
        snprintf(digits + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return digits;
}

void write_xml_text(FILE *stream, const char *text)
{
    static const char *const entities[] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;"
    };
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < sizeof entities / sizeof *entities && entities[*at])
            fputs(entities[*at], stream);
        else
            fputc(*at, stream);
}
