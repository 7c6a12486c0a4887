/* Every way to run another program. libc's calls among these do not pass through the interposers.
 */
#include "interpose.h"

#include "leak/streams.h"
#include "os/cpu.h"
#include "process/exec.h"
#include "process/shell.h"
#include "resources/descriptors.h"

#include <alloca.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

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
    int error = call->spawn(call->pidfd ? call->pidfd : call->child, call->path, call->actions,
                            call->attributes, call->words, environment);
    if (!error && call->pidfd)
        *call->child = exec_pid_behind(*call->pidfd);
    return error;
}

/* Inlined, for the registers to be pushed by the interposer itself. */
static inline __attribute__((always_inline)) int exec_from_here(struct exec_call call)
{
    call.callers_roots = OS_PUSHED_REGISTERS();
    return exec_follow(&call);
}

static inline __attribute__((always_inline)) int
exec_vector(const char *path, bool search, char *const *words, char *const *environment)
{
    return exec_from_here(
        (struct exec_call){ AT_FDCWD, path, search, words, environment, .perform = perform_exec });
}

static int exec_list(const char *path, bool search, bool with_environment, const char *first,
                     va_list rest, uintptr_t callers_roots)
{
    size_t count = 0;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    /* The path, the words, their NULL and the environment; then zeros, to make at least six. */
    size_t size = (count + 6) * sizeof(char *);
    const char **listed = memset(alloca(size), 0, size), **words = listed + 1;
    listed[0] = path;
    words[0] = first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, const char *);
    char *const *environment = with_environment ? va_arg(rest, char *const *) : environ;
    words[count + 1] = (const char *)environment;
    return exec_follow(&(struct exec_call){ AT_FDCWD, path, search, (char *const *)words,
                                            environment, .perform = perform_exec, callers_roots,
                                            (const long *)listed });
}

#define DEFINE_EXEC_LIST(name, search, with_environment)                                           \
    EXPORT int name(const char *path, const char *first, ...)                                      \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result =                                                                               \
            exec_list(path, search, with_environment, first, rest, OS_PUSHED_REGISTERS());         \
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
    return exec_from_here((struct exec_call){ folder, path, false, words, environment, flags,
                                              .perform = perform_execveat });
}

EXPORT int fexecve(int file, char *const words[], char *const environment[])
{
    return exec_from_here(
        (struct exec_call){ file, "", false, words, environment, .perform = perform_fexecve });
}

#define DEFINE_SPAWN(name, search, real, by_pidfd)                                                 \
    int name(int *result, const char *path, const posix_spawn_file_actions_t *actions,             \
             const posix_spawnattr_t *attributes, char *const words[], char *const environment[])  \
    {                                                                                              \
        pid_t unwanted = 0;                                                                        \
        return exec_follow(                                                                        \
            &(struct exec_call){ AT_FDCWD, path, search, words, environment,                       \
                                 .child = result && !(by_pidfd) ? result : &unwanted,              \
                                 .pidfd = (by_pidfd) ? result : NULL, .spawn = (real), actions,    \
                                 attributes, perform_spawn });                                     \
    }

/* Programs look these up to learn whether glibc has them, as it does from 2.39. So bilge's are not
 * found by name alone, and libc's entries are pointed at them once these have been read. */
static __typeof__(&posix_spawn) real_pidfd_spawn(bool search)
{
    return search ? NEXT_NAMED(__typeof__(&posix_spawn), "pidfd_spawnp")
                  : NEXT_NAMED(__typeof__(&posix_spawn), "pidfd_spawn");
}

static __attribute__((constructor(101))) void remember_pidfd_spawn(void)
{
    real_pidfd_spawn(false);
    real_pidfd_spawn(true);
}

/* clang-format off */
EXPORT DEFINE_SPAWN(posix_spawn, false, REAL(posix_spawn), false)
EXPORT DEFINE_SPAWN(posix_spawnp, true, REAL(posix_spawnp), false)
VERSIONED DEFINE_SPAWN(old_spawn, false, REAL_OLDEST(posix_spawn), false)
VERSIONED DEFINE_SPAWN(old_spawnp, true, REAL_OLDEST(posix_spawnp), false)
VERSIONED DEFINE_SPAWN(spawn_by_pidfd, false, real_pidfd_spawn(false), true)
VERSIONED DEFINE_SPAWN(spawnp_by_pidfd, true, real_pidfd_spawn(true), true)

EXPORT_VERSION(posix_spawn, "GLIBC_2.2.5", old_spawn);
EXPORT_VERSION(posix_spawnp, "GLIBC_2.2.5", old_spawnp);
EXPORT_VERSION(pidfd_spawn, "GLIBC_2.39", spawn_by_pidfd);
EXPORT_VERSION(pidfd_spawnp, "GLIBC_2.39", spawnp_by_pidfd);
/* clang-format on */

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
    if (stream)
        streams_note_popen(stream);
    return WITH_ORIGIN(RECORD_BY_popen, stream_note_open, stream);
}

EXPORT int wordexp(const char *words, wordexp_t *result, int flags)
{
    struct lent_environment lent = { 0 };
    if (!(flags & WRDE_NOCMD) && strpbrk(words, "(`"))
        lent = shell_environment_lend();
    int error = REAL(wordexp)(words, result, flags);
    shell_environment_take_back(&lent);
    return error;
}
