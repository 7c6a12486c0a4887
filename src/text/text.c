#include "text/text.h"

#include <string.h>

struct text_buffer text_buffer_over(char *bytes, size_t capacity)
{
    bytes[0] = '\0';
    return (struct text_buffer){ .bytes = bytes, .capacity = capacity };
}

void text_add_bytes(struct text_buffer *text, const char *bytes, size_t size)
{
    size_t room = text->capacity - 1 - text->length;
    if (size > room) {
        size = room;
        text->overflowed = true;
    }
    memcpy(text->bytes + text->length, bytes, size);
    text->length += size;
    text->bytes[text->length] = '\0';
}

void text_add_number(struct text_buffer *text, uint64_t number, unsigned base)
{
    char digits[64];
    size_t first = sizeof digits;
    do
        digits[--first] = "0123456789abcdef"[number % base];
    while (number /= base);
    text_add_bytes(text, digits + first, sizeof digits - first);
}

void text_add_all(struct text_buffer *text, const char *const *strings)
{
    for (; *strings; strings++)
        text_add_bytes(text, *strings, strlen(*strings));
}

void text_add_words(struct text_buffer *text, char *const *words)
{
    for (; words && *words && !text->overflowed; words++)
        text_add_bytes(text, *words, strlen(*words) + 1);
    if (text->overflowed)
        text->bytes[text->length - 1] = '\0';
    text->overflowed = false;
}

const char *text_after(const char *string, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

uint64_t text_hash(const char *string)
{
    if (!string)
        return 0;
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *string; string++)
        hash = (hash ^ (unsigned char)*string) * 0x100000001b3;
    return hash | 1;
}
