/* Every way to run another program. libc's calls among these do not pass through the interposers.
 */
#include "interpose.h"

#include "process/exec.h"

#include <alloca.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int perform_exec(const struct exec_call *call, char *const *environment)
{
    return (call->search ? REAL(execvpe) : REAL(execve))(call->path, call->words, environment);
}

static int perform_execveat(const struct exec_call *call, char *const *environment)
{
    return REAL(execveat)(call->folder, call->path, call->words, environment, call->flags);
}

static int perform_fexecve(const struct exec_call *call, char *const *environment)
{
    return REAL(fexecve)(call->folder, call->words, environment);
}

static int perform_spawn(const struct exec_call *call, char *const *environment)
{
    return (call->search ? REAL(posix_spawnp) : REAL(posix_spawn))(
        call->child, call->path, call->actions, call->attributes, call->words, environment);
}

static int exec_vector(const char *path, bool search, char *const *words, char *const *environment)
{
    return exec_follow(
        &(struct exec_call){ AT_FDCWD, path, search, words, environment, .perform = perform_exec });
}

static int exec_list(const char *path, bool search, bool with_environment, const char *first,
                     va_list rest)
{
    size_t count = 0;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    const char **words = alloca((count + 1) * sizeof *words);
    words[0] = first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, const char *);
    return exec_vector(path, search, (char *const *)words,
                       with_environment ? va_arg(rest, char *const *) : environ);
}

#define DEFINE_EXEC_LIST(name, search, with_environment)                                           \
    EXPORT int name(const char *path, const char *first, ...)                                      \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(path, search, with_environment, first, rest);                       \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_EXEC_LIST(execl, false, false)
DEFINE_EXEC_LIST(execle, false, true)
DEFINE_EXEC_LIST(execlp, true, false)

EXPORT int execve(const char *path, char *const words[], char *const environment[])
{
    return exec_vector(path, false, words, environment);
}

EXPORT int execv(const char *path, char *const words[])
{
    return exec_vector(path, false, words, environ);
}

EXPORT int execvpe(const char *name, char *const words[], char *const environment[])
{
    return exec_vector(name, true, words, environment);
}

EXPORT int execvp(const char *name, char *const words[])
{
    return exec_vector(name, true, words, environ);
}

EXPORT int execveat(int folder, const char *path, char *const words[], char *const environment[],
                    int flags)
{
    return exec_follow(&(struct exec_call){ folder, path, false, words, environment, flags,
                                            .perform = perform_execveat });
}

EXPORT int fexecve(int file, char *const words[], char *const environment[])
{
    return exec_follow(
        &(struct exec_call){ file, "", false, words, environment, .perform = perform_fexecve });
}

#define DEFINE_SPAWN(name, search)                                                                 \
    EXPORT int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,     \
                    const posix_spawnattr_t *attributes, char *const words[],                      \
                    char *const environment[])                                                     \
    {                                                                                              \
        pid_t unwanted = 0;                                                                        \
        return exec_follow(&(struct exec_call){ AT_FDCWD, path, search, words, environment, 0,     \
                                                child ? child : &unwanted, actions, attributes,    \
                                                perform_spawn });                                  \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

EXPORT int system(const char *command)
{
    struct shell_command followed = shell_command_follow(command);
    int status = REAL(system)(followed.text);
    shell_command_release(&followed);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    struct shell_command followed = shell_command_follow(command);
    FILE *stream = REAL(popen)(followed.text, mode);
    shell_command_release(&followed);
    return stream;
}
