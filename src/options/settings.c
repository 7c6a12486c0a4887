#include "options/settings.h"

#include <string.h>

static char *unquote(char *value)
{
    char quote = *value, *out = value, *in = value + 1;
    for (; *in != quote || *++in == quote; in++) {
        if (!*in)
            return NULL;
        *out++ = *in;
    }
    *out = '\0';
    return in;
}

bool setting_next(char **cursor, const char *separators, struct setting *setting)
{
    char *at = *cursor + strspn(*cursor, separators);
    *setting = (struct setting){ .name = *at ? at : NULL };
    while (*at && *at != '=' && !strchr(separators, *at))
        at++;
    if (*at == '=') {
        *at++ = '\0';
        setting->value = at;
        if (*at == '\'' || *at == '"')
            return (*cursor = unquote(at)) != NULL;
        at += strcspn(at, separators);
    }
    if (*at)
        *at++ = '\0';
    *cursor = at;
    return true;
}

void setting_format(struct text_buffer *text, const char *name, const char *value)
{
    const char *quote = strpbrk(value, ":\r\n'\"") ? "'" : "";
    text_add(text, text->length > 0 ? ":" : "", name, "=", quote);
    for (; *value; value++)
        text_add_bytes(text, *value == '\'' ? "''" : value, *value == '\'' ? 2 : 1);
    text_add(text, quote);
}

/* libc's strcasecmp reads the thread's locale, which may not exist yet. */
static bool same_word(const char *typed, const char *lower_case)
{
    for (; *typed; typed++, lower_case++)
        if ((*typed >= 'A' && *typed <= 'Z' ? *typed - 'A' + 'a' : *typed) != *lower_case)
            return false;
    return *lower_case == '\0';
}

bool setting_parse_flag(const char *value, bool *flag)
{
    static const char *const words[] = { "0", "1", "no", "yes", "false", "true" };
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (same_word(value, words[i])) {
            *flag = i % 2;
            return true;
        }
    return false;
}

bool setting_parse_number(const char *value, const struct setting_unit *units, uint64_t *number)
{
    static const struct setting_unit none[] = { { "", 1 }, { 0 } };
    uint64_t count = 0;
    const char *at = value;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(count, 10, &count) ||
            __builtin_add_overflow(count, *at - '0', &count))
            return false;
    for (units = units ? units : none; at > value && units->suffix; units++)
        if (same_word(at, units->suffix))
            return !__builtin_mul_overflow(count, units->scale, number);
    return false;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

size_t setting_distance(const char *typed, const char *known)
{
    enum { LONGEST = 32 };
    size_t typed_length = strlen(typed), known_length = strlen(known);
    if (typed_length > LONGEST || known_length > LONGEST)
        return SIZE_MAX;
    if (typed_length >= 3 && text_after(known, typed))
        return 1;

    size_t row[LONGEST + 1];
    for (size_t k = 0; k <= known_length; k++)
        row[k] = k;
    for (size_t t = 1; t <= typed_length; t++) {
        size_t diagonal = row[0]++;
        for (size_t k = 1; k <= known_length; k++) {
            size_t replaced = diagonal + (typed[t - 1] != known[k - 1]);
            diagonal = row[k];
            row[k] = smaller(replaced, smaller(row[k], row[k - 1]) + 1);
        }
    }
    size_t distance = row[known_length];
    return distance <= 2 + known_length / 10 && distance < typed_length ? distance : SIZE_MAX;
}
