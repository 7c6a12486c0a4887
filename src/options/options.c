#include "options/options.h"

#include "options/settings.h"
#include "os/clock.h"

#include <string.h>

#define BINARY_UNIT(letter, shift)                                                                 \
    { letter, 1ULL << (shift) }, { letter "b", 1ULL << (shift) },                                  \
    {                                                                                              \
        letter "ib", 1ULL << (shift)                                                               \
    }

static const struct setting_unit sizes[] = {
    { "", 1 },
    { "b", 1 },
    BINARY_UNIT("k", 10),
    BINARY_UNIT("m", 20),
    BINARY_UNIT("g", 30),
    BINARY_UNIT("t", 40),
    { 0 },
};

static const struct setting_unit intervals[] = {
    { "", OS_SECOND },       { "ms", OS_MILLISECOND },  { "s", OS_SECOND },
    { "m", 60 * OS_SECOND }, { "h", 3600 * OS_SECOND }, { 0 },
};

static bool same_name(const char *typed, const char *name)
{
    for (; *typed; typed++, name++)
        if ((*typed == '_' ? '-' : *typed) != *name)
            return false;
    return *name == '\0';
}

const struct option_spec *option_find(const char *name, struct text_buffer *error)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (same_name(name, spec->name))
            return spec;

    const char *nearest = NULL;
    size_t best = SIZE_MAX;
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        size_t distance = setting_distance(name, spec->name);
        if (spec->help && distance < best) {
            best = distance;
            nearest = spec->name;
        }
    }
    text_add(error, "unknown option '", name, "'");
    if (nearest)
        text_add(error, "; did you mean '", nearest, "'?");
    return NULL;
}

static bool is_list(const struct option_spec *spec)
{
    return spec->type == OPTION_TEXTS || spec->type == OPTION_PATHS;
}

/* Returns what was expected in place of `value`, or NULL if it was stored. */
static const char *store(void *field, enum option_type type, const char *value)
{
    uint64_t *number = field;
    struct text_list *list = field;
    switch (type) {
    case OPTION_FLAG:
        return setting_parse_flag(value, field) ? NULL : "1 or 0";
    case OPTION_NUMBER:
        return setting_parse_number(value, NULL, number) ? NULL : "a whole number";
    case OPTION_SIZE:
        return setting_parse_number(value, sizes, number) && *number > 0
                   ? NULL
                   : "a size above 0, such as 512K, 2M or 1G";
    case OPTION_INTERVAL:
        return setting_parse_number(value, intervals, number) && *number > 0
                   ? NULL
                   : "a time above 0, such as 500ms, 30s, 5m or 1h";
    case OPTION_TEXT:
    case OPTION_PATH:
        *(const char **)field = value;
        break;
    case OPTION_TEXTS:
    case OPTION_PATHS:
        list->items[list->count++] = value;
        break;
    }
    return NULL;
}

bool option_set(struct options *options, const struct option_spec *spec, const char *value,
                struct text_buffer *error)
{
    void *field = option_field(options, spec);
    if (spec->type != OPTION_FLAG && (!value || !*value)) {
        text_add(error, "option '", spec->name, "' needs a value: ", spec->name, "=",
                 spec->value_name);
        return false;
    }
    if (is_list(spec) && ((struct text_list *)field)->count == TEXT_LIST_MAX) {
        text_add(error, "option '", spec->name, "' may be given at most ");
        text_add_number(error, TEXT_LIST_MAX, 10);
        text_add(error, " times");
        return false;
    }
    const char *expected = store(field, spec->type, value ? value : "1");
    if (expected)
        text_add(error, "option '", spec->name, "' needs ", expected, ", not '", value, "'");
    return !expected;
}

bool options_parse(struct options *options, char *text, struct text_buffer *error)
{
    struct setting setting;
    while (setting_next(&text, ":\r\n", &setting)) {
        if (!setting.name)
            return true;
        const struct option_spec *spec = option_find(setting.name, error);
        if (!spec || !option_set(options, spec, setting.value, error))
            return false;
    }
    text_add(error, "the quote in option '", setting.name, "' is never closed");
    return false;
}

/* The strings that an option holds. */
static const char **strings_of(const struct options *options, const struct option_spec *spec,
                               size_t *count)
{
    void *field = option_field(options, spec);
    struct text_list *list = field;
    *count = is_list(spec) ? list->count : *(const char **)field != NULL;
    return is_list(spec) ? list->items : field;
}

static void format_number(struct text_buffer *text, const struct option_spec *spec, uint64_t number)
{
    bool interval = spec->type == OPTION_INTERVAL;
    setting_format(text, spec->name, "");
    text_add_number(text, interval ? number / OS_MILLISECOND : number, 10);
    text_add(text, interval ? "ms" : "");
}

void options_format(const struct options *options, struct text_buffer *text)
{
    static const struct options defaults = OPTIONS_DEFAULT;
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        const void *field = option_field(options, spec), *usual = option_field(&defaults, spec);
        if (spec->type == OPTION_FLAG) {
            if (*(const bool *)field != *(const bool *)usual)
                format_number(text, spec, *(const bool *)field);
        } else if (spec->type < OPTION_TEXT) {
            if (*(const uint64_t *)field != *(const uint64_t *)usual)
                format_number(text, spec, *(const uint64_t *)field);
        } else {
            size_t count;
            const char **strings = strings_of(options, spec, &count);
            for (size_t i = 0; i < count; i++)
                setting_format(text, spec->name, strings[i]);
        }
    }
}

void options_resolve_paths(struct options *options, const char *folder, struct text_buffer *storage)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (spec->type != OPTION_PATH && spec->type != OPTION_PATHS)
            continue;
        size_t count;
        const char **paths = strings_of(options, spec, &count);
        for (size_t i = 0; i < count; i++) {
            if (paths[i][0] == '/')
                continue;
            const char *absolute = storage->bytes + storage->length;
            /* A folder's name must not be taken for the %p, %e or %t of an output. */
            for (const char *at = folder; *at; at++)
                for (int n = *at == '%' && paths == options->outputs.items ? 2 : 1; n > 0; n--)
                    text_add_bytes(storage, at, 1);
            text_add(storage, "/", paths[i]);
            text_add_bytes(storage, "", 1);
            paths[i] = absolute;
        }
    }
}
