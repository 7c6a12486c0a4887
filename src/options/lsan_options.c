#include "options/lsan_options.h"

#include "options/settings.h"

#include <string.h>

enum lsan_type { LSAN_TEXT, LSAN_NUMBER, LSAN_FLAG };

#define LSAN_OPTION(name, type)                                                                    \
    {                                                                                              \
#name, type, offsetof(struct lsan_options, name)                                           \
    }

static const struct {
    const char *name;
    enum lsan_type type;
    size_t offset;
} known[] = {
    LSAN_OPTION(suppressions, LSAN_TEXT),         LSAN_OPTION(log_path, LSAN_TEXT),
    LSAN_OPTION(log_suffix, LSAN_TEXT),           LSAN_OPTION(strip_path_prefix, LSAN_TEXT),
    LSAN_OPTION(exitcode, LSAN_NUMBER),           LSAN_OPTION(max_leaks, LSAN_NUMBER),
    LSAN_OPTION(dedup_token_length, LSAN_NUMBER), LSAN_OPTION(malloc_context_size, LSAN_NUMBER),
    LSAN_OPTION(detect_leaks, LSAN_FLAG),         LSAN_OPTION(leak_check_at_exit, LSAN_FLAG),
    LSAN_OPTION(abort_on_error, LSAN_FLAG),       LSAN_OPTION(log_exe_name, LSAN_FLAG),
    LSAN_OPTION(print_suppressions, LSAN_FLAG),   LSAN_OPTION(print_summary, LSAN_FLAG),
};

static bool apply(struct lsan_options *options, struct setting setting)
{
    if (!setting.value)
        return false;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        void *field = (char *)options + known[i].offset;
        if (strcmp(setting.name, known[i].name) != 0)
            continue;
        if (known[i].type == LSAN_NUMBER)
            return setting_parse_number(setting.value, NULL, field);
        if (known[i].type == LSAN_FLAG)
            return setting_parse_flag(setting.value, field);
        *(const char **)field = *setting.value ? setting.value : NULL;
    }
    return true;
}

bool lsan_options_parse(struct lsan_options *options, char *text, struct text_buffer *error)
{
    *options = (struct lsan_options){ .detect_leaks = true,
                                      .leak_check_at_exit = true,
                                      .print_suppressions = true,
                                      .print_summary = true };
    bool good = true;
    for (bool closed = true; closed;) {
        struct setting setting;
        closed = setting_next(&text, ":, \t\r\n", &setting);
        if (!setting.name)
            break;
        if (!(closed && apply(options, setting)) && good) {
            text_add(error, "'", setting.name, "' has a missing or bad value");
            good = false;
        }
    }
    return good;
}
