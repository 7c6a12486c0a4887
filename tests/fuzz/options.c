/* Text as BILGE_OPTIONS, as LSAN_OPTIONS, and cut at its NULs as a command line. Options that are
 * accepted survive being handed down to a child. */
#include "fuzz.h"

#include "options/lsan_options.h"
#include "tools/bilge/commands/command.h"

static void hand_down(const struct options *options)
{
    static char first_bytes[OPTIONS_MAX_TEXT], second_bytes[OPTIONS_MAX_TEXT];
    char error_bytes[OPTIONS_MAX_ERROR];
    struct text_buffer first = TEXT_BUFFER(first_bytes), second = TEXT_BUFFER(second_bytes);
    struct text_buffer error = TEXT_BUFFER(error_bytes);
    options_format(options, &first);
    if (first.overflowed)
        return;
    struct pool *pool = pool_new();
    struct options child = OPTIONS_DEFAULT;
    bool accepted = options_parse(&child, pool_string(pool, first.bytes), &error);
    assert(accepted);
    options_format(&child, &second);
    assert(strcmp(first.bytes, second.bytes) == 0);
    pool_free(pool);
}

static void as_variables(struct pool *pool, const char *text)
{
    char error_bytes[OPTIONS_MAX_ERROR];
    struct text_buffer error = TEXT_BUFFER(error_bytes);
    struct options options = OPTIONS_DEFAULT;
    if (options_parse(&options, pool_string(pool, text), &error))
        hand_down(&options);
    else
        assert(error.length > 0);

    error = TEXT_BUFFER(error_bytes);
    struct lsan_options lsan;
    bool accepted = lsan_options_parse(&lsan, pool_string(pool, text), &error);
    assert(accepted == (error.length == 0));
}

static void as_command_line(struct pool *pool, const char *text, size_t size)
{
    char **words = POOL_NEW(pool, char *, size + 1), **word = words;
    for (const char *at = text; at < text + size; at += strlen(at) + 1)
        *word++ = pool_string(pool, at);
    for (const struct command *const *command = commands; *command; command++) {
        struct options options = OPTIONS_DEFAULT;
        struct failure failure;
        if (arguments_parse(*command, words, &options, &(bool){ false }, &failure))
            hand_down(&options);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct pool *pool = pool_new();
    const char *text = pool_copy(pool, bytes, size);
    as_variables(pool, text);
    as_command_line(pool, text, size);
    pool_free(pool);
    return 0;
}
