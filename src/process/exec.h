/* Follows the process into the programs that it runs, whatever environment it gives them. */
#ifndef BILGE_PROCESS_EXEC_H
#define BILGE_PROCESS_EXEC_H

#include <spawn.h>
#include <stdbool.h>
#include <stddef.h>

/* The arguments of any call that runs a program. */
struct exec_call {
    int folder; /* AT_FDCWD, or the descriptor of execveat or fexecve */
    const char *path;
    bool search; /* in PATH */
    char *const *words;
    char *const *environment;
    int flags;
    pid_t *child; /* set for a spawn, with the next two */
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    /* Makes libc's call with another environment, and returns its result. */
    int (*perform)(const struct exec_call *call, char *const *environment);
};

/* Uses only the stack. Context: anywhere, vfork children and signal handlers too. */
int exec_follow(const struct exec_call *call);

/* system and popen take their environment from `environ`, which other threads may be reading, so
 * they get a command that starts a second shell under bilge. `text` is the original command if that
 * cannot be done. Both keep errno. Context: a thread of the program. */
struct shell_command {
    const char *text;
    size_t mapped_size;
    void *mapping;
};

struct shell_command shell_command_follow(const char *command);
void shell_command_release(struct shell_command *command);

#endif
