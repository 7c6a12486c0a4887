/* Copies a template from standard input, and replaces each line such as @OPTIONS@ by what the
 * tables of commands and options say. That makes the manual pages and the completion. */
#include "tools/bilge/commands/command.h"
#include "tools/bilge/valgrind/options.h"

#include <stdlib.h>
#include <string.h>

/* Text for roff, which must not start its line. */
static void put_escaped(const char *text)
{
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '\n' ? "\n\\&"
                                             : NULL;
        if (escape && (*text != '\n' || text[1]))
            fputs(escape, stdout);
        else if (!escape)
            putchar(*text);
    }
}

/* Each % in the markup stands for the next text. */
static void put_roff(const char *markup, const char *const *texts)
{
    for (; *markup; markup++)
        if (*markup == '%')
            put_escaped(*texts++); /* NOLINT(clang-analyzer-core.CallAndMessage): one for each % */
        else
            putchar(*markup);
}

#define ROFF(markup, ...) put_roff((markup), (const char *const[]){ __VA_ARGS__ })

#define each_command(command)                                                                      \
    for (const struct command *const *next = commands, *(command); ((command) = *next); next++)    \
        if ((command)->summary)

#define each_option(spec)                                                                          \
    for (const struct option_spec *(spec) = option_table; (spec)->name; (spec)++)                  \
        if ((spec)->help)

static void put_synopsis(void)
{
    each_command(command)
        ROFF(".br\n\\fBbilge %\\fR [OPTIONS] %\n", command->name, command->operands);
}

static void put_commands(void)
{
    each_command(command)
        ROFF(".TP\n.B %\n\\&%\n\\&%\n.IP\n.EX\n\\&%\n.EE\n", command->name, command->summary,
             command->details, command->example);
}

static void put_options(void)
{
    each_option(spec) {
        ROFF(".TP\n\\fB%%\\fR%\\fI%\\fR\n\\&%\n", spec->uses & FOR_COMMANDS ? "--" : "", spec->name,
             spec->value_name ? "=" : "", spec->value_name ?: "", spec->help);
        const char *before = "(";
        each_command(command)
            if (spec->uses & command->use) {
                ROFF("%%", before, command->name);
                before = ", ";
            }
        puts(spec->uses & FOR_COMMANDS ? ")" : "(BILGE_OPTIONS only)");
    }
}

static void put_valgrind_help(void)
{
    ROFF(".EX\n\\&%\n.EE\n", valgrind_help);
}

static void put_command_names(void)
{
    fputs("    local commands='", stdout);
    each_command(command)
        printf("%s ", command->name);
    puts("help'");
}

/* Branches of a `case` on the command. A word is an option with the name of its value. */
static void put_option_cases(void)
{
    each_command(command) {
        printf("    %s) operands='%s' options='", command->name, command->operands);
        each_option(spec)
            if (spec->uses & command->use)
                printf("--%s%s%s ", spec->name, spec->value_name ? "=" : "",
                       spec->value_name ?: "");
        puts("--help' ;;");
    }
}

int main(void)
{
    static const struct {
        const char *line;
        void (*put)(void);
    } parts[] = {
        { "@SYNOPSIS@\n", put_synopsis },
        { "@COMMANDS@\n", put_commands },
        { "@OPTIONS@\n", put_options },
        { "@VALGRIND_HELP@\n", put_valgrind_help },
        { "    # @COMMAND_NAMES@\n", put_command_names },
        { "    # @OPTION_CASES@\n", put_option_cases },
    };
    enum { PART_COUNT = sizeof parts / sizeof *parts };
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        size_t part = 0;
        while (part < PART_COUNT && strcmp(line, parts[part].line) != 0)
            part++;
        if (part < PART_COUNT)
            parts[part].put();
        else
            fputs(line, stdout);
    }
    free(line);
    return fclose(stdout) != 0;
}
