#include "tools/bilge/commands/command.h"

static void print_overview(FILE *stream)
{
    fputs("Usage: bilge COMMAND [OPTIONS] ...\n"
          "Find, and if asked reclaim, the memory that unmodified programs lose.\n\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        if ((*command)->summary)
            fprintf(stream, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fprintf(stream, "\nExample: %s\nSee `bilge COMMAND --help` for its options.\n",
            command_run.example);
}

void help_print(const struct command *command, FILE *stream)
{
    if (!command) {
        print_overview(stream);
        return;
    }
    fprintf(stream, "Usage: bilge %s [OPTIONS] %s\n%s\n%s", command->name, command->operands,
            command->summary, command->details);
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (!(spec->uses & command->use))
            continue;
        char bytes[64];
        struct text_buffer usage = TEXT_BUFFER(bytes);
        text_add(&usage, "--", spec->name, spec->value_name ? "=" : NULL, spec->value_name);
        fprintf(stream, "  %-25s  %s\n", usage.bytes, spec->help);
    }
    fprintf(stream, "Example: %s\n", command->example);
}
