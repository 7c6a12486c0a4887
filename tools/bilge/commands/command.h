/* The commands of `bilge`. A new one is a file that defines a `struct command`, a line in
 * commands.c, and its bit in the option table. */
#ifndef BILGE_TOOLS_COMMANDS_COMMAND_H
#define BILGE_TOOLS_COMMANDS_COMMAND_H

#include "tools/bilge/session/session.h"

#include <stdio.h>

struct command {
    const char *name;
    enum option_use use;
    const char *operands; /* as the usage line shows them */
    const char *summary;  /* one line; NULL keeps the command out of the help */
    const char *details;  /* whole lines */
    const char *example;
    /* Paths in the options are absolute. `operands` ends with NULL. Returns the exit status. */
    int (*run)(struct options *options, char **operands);
};

extern const struct command command_run, command_gate, command_collect, command_serve;
extern const struct command command_inspect, command_report, command_trace;

/* Ends with NULL. */
extern const struct command *const commands[];

/* Runs the command that the words name, and returns its exit status. */
int command_dispatch(char **words);

/* Reads BILGE_OPTIONS, then the options among `words`, and returns the words after them. Returns
 * NULL for an error, or with `*wants_help` set. */
char **arguments_parse(const struct command *command, char **words, struct options *options,
                       bool *wants_help, struct failure *failure);

/* After a gate that has failed on leaks: prints the command that traces them. */
void suggest_trace(const struct session *session, char **words);

/* Concludes the session of a program that was launched. Returns the wait status to end with. */
int conclude_run(struct session *session, int wait_status);

/* Of one command, or of them all for NULL. */
void help_print(const struct command *command, FILE *stream);

/* Blocks in a library's pool stay reachable from it. Variables that are set already are left so. */
void turn_off_pools(void);

#endif
