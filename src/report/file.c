#include "report/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libiberty/libiberty.h>
#include <limits.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns NULL with errno set; EFBIG past the limit. */
static char *read_all(int descriptor, size_t limit, size_t *size)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return NULL;
    *size = 0;
    errno = EFBIG;
    if ((size_t)status.st_size > limit)
        return NULL;
    size_t capacity = (size_t)status.st_size + BUFSIZ;
    char *bytes = xmalloc(capacity + 1);
    while (*size <= limit) {
        if (*size == capacity) {
            capacity = capacity > limit / 2 ? limit + 1 : 2 * capacity;
            bytes = xrealloc(bytes, capacity + 1);
        }
        ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, bytes + *size, capacity - *size));
        if (count == 0) {
            bytes[*size] = '\0';
            return bytes;
        }
        if (count < 0)
            break;
        *size += (size_t)count;
        errno = EFBIG;
    }
    free(bytes);
    return NULL;
}

char *file_read(const char *path, size_t limit, size_t *size, struct failure *failure)
{
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    char *bytes = descriptor < 0 ? NULL : read_all(descriptor, limit, size);
    if (!bytes && errno == EFBIG)
        fail(failure, "%s is over the limit of %zu bytes", path, limit);
    else if (!bytes)
        fail(failure, "cannot read %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return bytes;
}

/* Where new contents go: a temporary file beside the target, or a device or pipe itself. */
struct destination {
    char target[PATH_MAX];
    char temporary[PATH_MAX + sizeof "/.bilge-XXXXXX"];
    bool in_place;
    mode_t permitted;
};

/* Each of these returns false, or -1, with errno set. */
static bool find_destination(const char *path, struct destination *destination)
{
    mode_t mask = umask(0);
    umask(mask);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return false;
    errno = EISDIR;
    if (exists && (S_ISDIR(status.st_mode) || access(path, W_OK) != 0))
        return false;
    destination->in_place = exists && !S_ISREG(status.st_mode);
    destination->permitted = exists ? status.st_mode : ~mask;
    if (!realpath(path, destination->target))
        snprintf(destination->target, sizeof destination->target, "%s", path);
    const char *target = destination->target;
    snprintf(destination->temporary, sizeof destination->temporary, "%.*s.bilge-XXXXXX",
             (int)(lbasename(target) - target), target);
    return true;
}

static int open_destination(struct destination *destination)
{
    return destination->in_place ? open(destination->target, O_WRONLY | O_CLOEXEC)
                                 : mkostemp(destination->temporary, O_CLOEXEC);
}

static bool cannot_write(const char *path, struct failure *failure)
{
    return fail(failure, "cannot write %s: %s", path, strerror(errno));
}

bool file_check_writable(const char *path, struct failure *failure)
{
    struct destination destination;
    if (!find_destination(path, &destination))
        return cannot_write(path, failure);
    if (destination.in_place)
        return true;
    int descriptor = open_destination(&destination);
    if (descriptor < 0)
        return cannot_write(path, failure);
    close(descriptor);
    unlink(destination.temporary);
    return true;
}

static bool write_and_close(int descriptor, void (*write)(FILE *, void *), void *context)
{
    FILE *stream = fdopen(descriptor, "w");
    if (!stream) {
        close(descriptor);
        return false;
    }
    char buffer[1 << 16];
    setvbuf(stream, buffer, _IOFBF, sizeof buffer);
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    write(stream, context);
    bool complete = !ferror(stream);
    return fclose(stream) == 0 && complete;
}

bool file_replace(const char *path, mode_t mode, void (*write)(FILE *stream, void *context),
                  void *context, struct failure *failure)
{
    struct destination destination;
    int descriptor = find_destination(path, &destination) ? open_destination(&destination) : -1;
    if (descriptor < 0)
        return cannot_write(path, failure);
    if (destination.in_place)
        return write_and_close(descriptor, write, context) || cannot_write(path, failure);
    /* Where there are no modes, as on FAT, this fails and does no harm. */
    fchmod(descriptor, mode & destination.permitted);
    if (write_and_close(descriptor, write, context) &&
        rename(destination.temporary, destination.target) == 0)
        return true;
    cannot_write(path, failure);
    unlink(destination.temporary);
    return false;
}
