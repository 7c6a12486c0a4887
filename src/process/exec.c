#include "process/exec.h"

#include "delivery/announce.h"
#include "os/memory.h"
#include "process/confinement.h"
#include "process/identity.h"
#include "process/process.h"
#include "protocol/executable.h"
#include "world/activity.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The kernel's limit on one argument, and ours on the words that name an unchecked program. */
enum { MAX_ARGUMENT = 128 << 10, MAX_WORDS_SIZE = 512 };

/* Not inlined, so that its buffer is gone before libc takes stack for the call. */
static __attribute__((noinline)) enum obstacle examine(const struct exec_call *call,
                                                       char program[EXECUTABLE_PATH_SIZE])
{
    char found[EXECUTABLE_PATH_SIZE];
    const char *path = call->path;
    if (call->search)
        path = executable_search(path, environment_get(environ, "PATH"), found);
    enum obstacle obstacle = executable_examine(call->folder, path, call->words, call->environment,
                                                process_identity.library, program);
    if (obstacle != OBSTACLE_NO_FILE && confinement_forbids_preload())
        return OBSTACLE_FILTER;
    bool adopted = environment_get(call->environment, PARENT_VARIABLE);
    return adopted && obstacle != OBSTACLE_NO_FILE ? OBSTACLE_OTHER_LAUNCHER : obstacle;
}

static void announce_launch(const struct exec_call *call, struct channel_header *header,
                            const char *program)
{
    char bytes[MAX_WORDS_SIZE];
    struct text_buffer words = TEXT_BUFFER(bytes);
    text_add_words(&words, call->words);
    header->command_size = (uint32_t)words.length;
    announce(header, program, words.bytes);
}

/* What bilge adds must not be what makes the environment too large. */
static int perform(const struct exec_call *call, char *const *environment)
{
    int result = call->perform(call, environment);
    bool too_large = call->child ? result == E2BIG : errno == E2BIG;
    return too_large ? call->perform(call, call->environment) : result;
}

int exec_follow(const struct exec_call *call)
{
    /* Before the library has started, the environment still holds what this process inherited. */
    const struct inheritance *inheritance = &process_identity.inheritance;
    if (!inheritance->options || !call->path)
        return call->perform(call, call->environment);

    if (activity_is_silenced())
        return call->perform(
            call, environment_for_child(call->environment, NULL,
                                        alloca(environment_room(call->environment, NULL))));

    char program[EXECUTABLE_PATH_SIZE];
    enum obstacle obstacle = examine(call, program);
    if (obstacle_forbids_preload(obstacle))
        inheritance = NULL;
    char *const *environment = call->environment;
    if (obstacle != OBSTACLE_OTHER_LAUNCHER)
        environment = environment_for_child(environment, inheritance,
                                            alloca(environment_room(environment, inheritance)));

    struct channel_header header = announce_header(CHANNEL_LAUNCHING);
    header.obstacle = (uint16_t)obstacle;
    if (call->child) {
        int error = perform(call, environment);
        header.event = CHANNEL_SPAWNED;
        header.ppid = header.pid;
        header.pid = (uint32_t)*call->child;
        if (!error)
            announce_launch(call, &header, program);
        return error;
    }

    /* A shell tries each folder of PATH in turn, which is no news. */
    if (obstacle != OBSTACLE_NO_FILE)
        announce_launch(call, &header, program);
    process_before_exec();
    int result = perform(call, environment);
    process_after_failed_exec();
    header.event = CHANNEL_EXEC_FAILED;
    if (obstacle != OBSTACLE_NO_FILE)
        announce_launch(call, &header, program);
    return result;
}

static void add_quoted(struct text_buffer *text, const char *word)
{
    text_add(text, "'");
    for (; *word; word++)
        text_add_bytes(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_add(text, "' ");
}

struct shell_command shell_command_follow(const char *command)
{
    struct shell_command followed = { .text = command };
    const struct inheritance *inheritance = &process_identity.inheritance;
    char *const *entries = environ;
    char program[EXECUTABLE_PATH_SIZE];
    if (!command || !inheritance->options || activity_is_silenced() ||
        confinement_forbids_preload() || environment_get(entries, PARENT_VARIABLE) ||
        obstacle_forbids_preload(
            executable_examine(AT_FDCWD, "/bin/sh", NULL, entries, inheritance->library, program)))
        return followed;

    size_t size = MAX_ARGUMENT + environment_room(entries, inheritance);
    char *room = os_map_private(size);
    if (!room)
        return followed;
    char **added = environment_for_child(entries, inheritance, room + MAX_ARGUMENT);
    for (; entries && *entries; entries++)
        added++;

    struct text_buffer text = text_buffer_over(room, MAX_ARGUMENT);
    for (text_add(&text, "export "); *added; added++)
        add_quoted(&text, *added);
    text_add(&text, "; exec /bin/sh -c -- ");
    add_quoted(&text, command);
    text_add(&text, "sh");
    return (struct shell_command){ text.overflowed ? command : room, size, room };
}

void shell_command_release(struct shell_command *command)
{
    if (command->mapping)
        os_unmap(command->mapping, command->mapped_size);
}
