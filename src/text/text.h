/* Builds a string in the caller's buffer, without stdio. Context: anywhere. */
#ifndef BILGE_TEXT_TEXT_H
#define BILGE_TEXT_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Always NUL-terminated. What does not fit is cut off, and sets `overflowed`. */
struct text_buffer {
    char *bytes;
    size_t capacity, length;
    bool overflowed;
};

struct text_buffer text_buffer_over(char *bytes, size_t capacity);

#define TEXT_BUFFER(array) text_buffer_over((array), sizeof(array))

void text_add_bytes(struct text_buffer *text, const char *bytes, size_t size);
void text_add_number(struct text_buffer *text, uint64_t number, unsigned base);
void text_add_all(struct text_buffer *text, const char *const *strings);

/* text_add(text, string, ...) */
#define text_add(text, ...) text_add_all((text), (const char *const[]){ __VA_ARGS__, NULL })

/* Appends the words, each with its NUL, as far as they fit. */
void text_add_words(struct text_buffer *text, char *const *words);

/* What follows `prefix` in `string`, or NULL if it does not start so. */
const char *text_after(const char *string, const char *prefix);

/* Never 0, except for NULL. */
uint64_t text_hash(const char *string);

#endif
