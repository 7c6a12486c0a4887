#include "tools/bilge/commands/command.h"

#include "config.h"
#include "options/settings.h"

#include <errno.h>
#include <string.h>

const struct command *const commands[] = {
    &command_run,     &command_gate,   &command_trace, &command_collect,
    &command_inspect, &command_report, &command_serve, NULL,
};

static const struct command *find_command(const char *name)
{
    const struct command *nearest = NULL;
    size_t best = SIZE_MAX;
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return *command;
        size_t distance = setting_distance(name, (*command)->name);
        if ((*command)->summary && distance < best) {
            best = distance;
            nearest = *command;
        }
    }
    if (nearest)
        complain("unknown command '%s'; did you mean '%s'?", name, nearest->name);
    else if (name[0] == '-')
        complain("a command must come before '%s'; see `bilge --help`", name);
    else
        complain("unknown command '%s'; to check a program, use `bilge run -- %s`", name, name);
    return NULL;
}

static int end_printing(void)
{
    return fflush(stdout) == 0 ? 0 : complain("cannot write: %s", strerror(errno));
}

int command_dispatch(char **words)
{
    if (!words[0]) {
        help_print(NULL, stderr);
        return STATUS_TROUBLE;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts(PACKAGE_STRING);
        return end_printing();
    }
    bool wants_help =
        !strcmp(words[0], "help") || !strcmp(words[0], "--help") || !strcmp(words[0], "-h");
    const char *name = words[wants_help];
    const struct command *command = name ? find_command(name) : NULL;
    if (name && !command)
        return STATUS_TROUBLE;

    if (!wants_help) {
        static struct options options = OPTIONS_DEFAULT;
        struct failure failure;
        char **operands = arguments_parse(command, words + 1, &options, &wants_help, &failure);
        if (operands)
            return command->run(&options, operands);
        if (!wants_help)
            return complain("%s", failure.text);
    }
    help_print(command && command->summary ? command : NULL, stdout);
    return end_printing();
}
