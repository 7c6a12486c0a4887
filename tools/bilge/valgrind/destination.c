#include "tools/bilge/valgrind/destination.h"

#include "options/settings.h"
#include "report/support/append.h"
#include "report/support/file.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DEFAULT_PORT = 1500 };

static const char *variable(struct destination *destination, const char *name, size_t length)
{
    name = pool_copy(destination->pool, name, length);
    POOL_APPEND(destination->pool, destination->variables, destination->variable_count) = name;
    return getenv(name);
}

/* Returns NULL for a bad pattern. */
static const char *expand(struct destination *destination, uint32_t pid, unsigned number,
                          struct failure *failure)
{
    struct pool *pool = destination->pool;
    const char *path = "", *pattern = destination->value;
    destination->variables = NULL;
    destination->variable_count = 0;
    for (const char *mark; (mark = strchr(pattern, '%'));) {
        const char *end = mark + 1, *value = *end == '%' ? "%" : NULL;
        if (*end == 'p' || *end == 'n')
            value = pool_format(pool, "%u", *end == 'p' ? pid : number);
        else if (strncmp(mark, "%q{", 3) == 0 && (end = strchr(mark, '}')))
            value = variable(destination, mark + 3, (size_t)(end - mark - 3));
        if (!value || !end) {
            fail(failure, "--%s: '%s' needs %%p, %%n, %%%% or %%q{A_SET_VARIABLE}",
                 destination->option, mark);
            return NULL;
        }
        path = pool_format(pool, "%s%.*s%s", path, (int)(mark - pattern), pattern, value);
        pattern = end + 1;
    }
    return pool_format(pool, "%s%s", path, pattern);
}

static bool open_file(struct destination *destination, struct failure *failure)
{
    const char *path = expand(destination, 1, 1, failure);
    const char *another = expand(destination, 2, 2, failure);
    if (!path || !another)
        return false;
    if (strcmp(path, another) != 0)
        return file_check_writable(path, failure);
    destination->fd = file_open_for_writing(path, O_CREAT | O_TRUNC | O_APPEND);
    return destination->fd >= 0 || fail(failure, "cannot write %s: %m", path);
}

static bool open_descriptor(struct destination *destination, struct failure *failure)
{
    uint64_t number;
    /* Scripts silence the log with this. */
    if (strcmp(destination->value, "-1") == 0)
        destination->fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    else if (setting_parse_number(destination->value, NULL, &number) && number <= INT_MAX)
        destination->fd = fcntl((int)number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return destination->fd >= 0 || fail(failure, "--%s: '%s' is not an open descriptor",
                                        destination->option, destination->value);
}

static bool open_socket(struct destination *destination, struct failure *failure)
{
    char *rest = pool_string(destination->pool, destination->value);
    const char *host = strsep(&rest, ":");
    uint64_t port = DEFAULT_PORT;
    struct sockaddr_in address = { .sin_family = AF_INET };
    if (inet_pton(AF_INET, host, &address.sin_addr) != 1 ||
        (rest && !setting_parse_number(rest, NULL, &port)) || port > UINT16_MAX)
        return fail(failure, "--%s: '%s' is not an IPv4 address and a port", destination->option,
                    destination->value);
    address.sin_port = htons((uint16_t)port);
    destination->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (destination->fd >= 0 &&
            connect(destination->fd, (const struct sockaddr *)&address, sizeof address) == 0) ||
           fail(failure, "--%s: cannot connect to %s: %m", destination->option, destination->value);
}

bool destination_open(struct destination *destination, struct pool *pool, struct failure *failure)
{
    destination->pool = pool;
    destination->fd = -1;
    return destination->type == TO_FILE     ? open_file(destination, failure)
           : destination->type == TO_SOCKET ? open_socket(destination, failure)
                                            : open_descriptor(destination, failure);
}

bool destination_write(struct destination *destination, uint32_t pid, bool is_command,
                       void (*write)(FILE *stream, void *context), void *context,
                       struct failure *failure)
{
    if (destination->fd >= 0)
        return append_to_descriptor(destination->fd, write, context, failure);
    const char *path =
        expand(destination, pid, is_command ? 1 : 1 + ++destination->child_count, failure);
    return path && file_replace(path, 0666, write, context, failure);
}
