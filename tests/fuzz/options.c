/* Text as BILGE_OPTIONS, as LSAN_OPTIONS, and cut at its NULs as a command line. Options that are
 * accepted survive being handed down to a child. */
#include "fuzz.h"

#include "../../tools/bilge/command.h"
#include "options/lsan_options.h"

static void hand_down(const struct options *options)
{
    static char first_bytes[OPTIONS_MAX_TEXT], second_bytes[OPTIONS_MAX_TEXT];
    char error_bytes[OPTIONS_MAX_ERROR];
    struct text_buffer first = TEXT_BUFFER(first_bytes), second = TEXT_BUFFER(second_bytes);
    struct text_buffer error = TEXT_BUFFER(error_bytes);
    options_format(options, &first);
    if (first.overflowed)
        return;
    struct arena *arena = arena_new();
    struct options child = OPTIONS_DEFAULT;
    bool accepted = options_parse(&child, arena_string(arena, first.bytes), &error);
    assert(accepted);
    options_format(&child, &second);
    assert(strcmp(first.bytes, second.bytes) == 0);
    arena_free(arena);
}

static void as_variables(struct arena *arena, const char *text)
{
    char error_bytes[OPTIONS_MAX_ERROR];
    struct text_buffer error = TEXT_BUFFER(error_bytes);
    struct options options = OPTIONS_DEFAULT;
    if (options_parse(&options, arena_string(arena, text), &error))
        hand_down(&options);
    else
        assert(error.length > 0);

    error = TEXT_BUFFER(error_bytes);
    struct lsan_options lsan;
    bool accepted = lsan_options_parse(&lsan, arena_string(arena, text), &error);
    assert(accepted == (error.length == 0));
}

static void as_command_line(struct arena *arena, const char *text, size_t size)
{
    char **words = ARENA_NEW(arena, char *, size + 1), **word = words;
    for (const char *at = text; at < text + size; at += strlen(at) + 1)
        *word++ = arena_string(arena, at);
    for (const struct command *const *command = commands; *command; command++) {
        struct options options = OPTIONS_DEFAULT;
        struct failure failure;
        if (arguments_parse(*command, words, &options, &(bool){ false }, &failure))
            hand_down(&options);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct arena *arena = arena_new();
    const char *text = arena_copy(arena, bytes, size);
    as_variables(arena, text);
    as_command_line(arena, text, size);
    arena_free(arena);
    return 0;
}
