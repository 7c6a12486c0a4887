#include "process/shell.h"

#include "base/range.h"
#include "os/memory.h"
#include "process/exec.h"
#include "process/identity.h"
#include "world/activity.h"

#include <fcntl.h>
#include <unistd.h>

/* The kernel's limit on one argument. */
enum { MAX_ARGUMENT = 128 << 10 };

struct environment_copy {
    size_t size;
    char *entries[];
};

/* Never unmapped, for a thread that has read `environ` when it should not have. */
static struct environment_copy *_Atomic spare_copy;

static bool can_follow(struct inheritance *inheritance)
{
    char program[EXECUTABLE_PATH_SIZE];
    *inheritance = process_identity.inheritance;
    if (!inheritance->options || activity_is_silenced())
        return false;
    enum obstacle obstacle = exec_examine(
        &(struct exec_call){ AT_FDCWD, "/bin/sh", .environment = environ }, inheritance, program);
    return obstacle != OBSTACLE_OTHER_LAUNCHER && !obstacle_forbids_preload(obstacle);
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
    struct inheritance inheritance;
    char *const *entries = environ;
    if (!command || !can_follow(&inheritance))
        return followed;

    size_t size = MAX_ARGUMENT + environment_room(entries, &inheritance);
    char *room = os_map_private(size);
    if (!room)
        return followed;
    char **added = environment_for_child(entries, &inheritance, room + MAX_ARGUMENT);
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

struct lent_environment shell_environment_lend(void)
{
    struct lent_environment lent = { .original = environ };
    struct inheritance inheritance;
    if (!can_follow(&inheritance))
        return lent;
    size_t size = sizeof *lent.copy + environment_room(lent.original, &inheritance);
    lent.copy = atomic_exchange(&spare_copy, NULL);
    if ((!lent.copy || lent.copy->size < size) && (lent.copy = os_map_private(2 * size)))
        lent.copy->size = 2 * size;
    if (lent.copy)
        environ = environment_for_child(lent.original, &inheritance, lent.copy->entries);
    return lent;
}

/* setenv has left a changed variable in the copy, and has moved all to a new array to add one. */
void shell_environment_take_back(const struct lent_environment *lent)
{
    if (!lent->copy)
        return;
    struct range copy = { (uintptr_t)lent->copy, (uintptr_t)lent->copy + lent->copy->size };
    if (environ == lent->copy->entries) {
        for (size_t i = 0; lent->original && lent->original[i]; i++)
            if (lent->original[i] != environ[i])
                lent->original[i] = environ[i];
        environ = lent->original;
    } else {
        char **kept = environ;
        for (char **entry = environ; *entry; entry++)
            if (!range_holds(copy, (uintptr_t)*entry))
                *kept++ = *entry;
        *kept = NULL;
    }
    spare_copy = lent->copy;
}
