#include "tools/bilge/commands/command.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_environment(struct options *options, struct failure *failure)
{
    static char copy[OPTIONS_MAX_TEXT];
    const char *variable = getenv(OPTIONS_VARIABLE);
    struct text_buffer text = TEXT_BUFFER(copy);
    text_add(&text, variable);
    if (text.overflowed)
        return fail(failure, OPTIONS_VARIABLE " is longer than the limit of 32 KiB");

    struct text_buffer error = TEXT_BUFFER(failure->text);
    text_add(&error, OPTIONS_VARIABLE ": ");
    options->options_seen = text_hash(variable);
    return options_parse(options, copy, &error);
}

static bool refuse_for(const struct command *command, const struct option_spec *spec,
                       struct text_buffer *error)
{
    text_add(error, "`bilge ", command->name, "` has no option '", spec->name, "'");
    const char *before = "; it is for `bilge ";
    for (const struct command *const *other = commands; *other; other++)
        if (spec->uses & (*other)->use) {
            text_add(error, before, (*other)->name, "`");
            before = " and `bilge ";
        }
    return false;
}

/* Takes one option, and the next word if that is its value. */
static bool read_option(const struct command *command, char ***words, struct options *options,
                        struct failure *failure)
{
    const char *word = *(*words)++;
    const char *start = word + strspn(word, "-"), *equals = strchr(word, '=');
    char name[OPTIONS_MAX_ERROR];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);

    struct text_buffer error = TEXT_BUFFER(failure->text);
    const struct option_spec *spec = option_find(name, &error);
    if (!spec)
        return false;
    if (start != word + 2)
        return fail(failure, "unknown option '%s'; did you mean '--%s'?", word, start);
    if (!(spec->uses & command->use))
        return refuse_for(command, spec, &error);

    const char *value = equals ? equals + 1 : NULL;
    if (!value && spec->type != OPTION_FLAG && **words && !text_after(**words, "--"))
        value = *(*words)++;
    return option_set(options, spec, value, &error);
}

static bool resolve_paths(struct options *options, struct failure *failure)
{
    static char bytes[OPTIONS_MAX_TEXT];
    char folder[PATH_MAX];
    struct text_buffer storage = TEXT_BUFFER(bytes);
    options_resolve_paths(options, getcwd(folder, sizeof folder) ? folder : ".", &storage);
    return !storage.overflowed || fail(failure, "the paths are longer than the limit of 32 KiB");
}

char **arguments_parse(const struct command *command, char **words, struct options *options,
                       bool *wants_help, struct failure *failure)
{
    if (!read_environment(options, failure))
        return NULL;
    while (*words && (*words)[0] == '-' && (*words)[1] != '\0') {
        if (strcmp(*words, "--") == 0) {
            words++;
            break;
        }
        *wants_help = strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0;
        if (*wants_help || !read_option(command, &words, options, failure))
            return NULL;
    }
    return resolve_paths(options, failure) ? words : NULL;
}
