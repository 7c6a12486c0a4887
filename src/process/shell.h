/* Follows the process into the shells that libc starts, with `environ` and past the interposers.
 * All keep errno. Context: a thread of the program. */
#ifndef BILGE_PROCESS_SHELL_H
#define BILGE_PROCESS_SHELL_H

#include <stddef.h>

/* Other threads may use `environ` during system and popen, so these get a command that starts a
 * second shell under bilge. `text` is the original command if that cannot be done. */
struct shell_command {
    const char *text;
    size_t mapped_size;
    void *mapping;
};

struct shell_command shell_command_follow(const char *command);
void shell_command_release(struct shell_command *command);

/* wordexp may set variables, so it has `environ` to itself, and is lent one with bilge in it. */
struct lent_environment {
    char **original;
    struct environment_copy *copy; /* NULL if none was lent */
};

struct lent_environment shell_environment_lend(void);
void shell_environment_take_back(const struct lent_environment *lent);

#endif
