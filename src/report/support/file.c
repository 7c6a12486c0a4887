#include "report/support/file.h"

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

/* The number of this process's descriptor that the path's links lead to, or -1. realpath would go
 * on to the file behind it. */
static int descriptor_named_by(const char *path)
{
    enum { MAX_LINKS = 40 };
    char own[PATH_MAX], step[2 * PATH_MAX];
    if (!realpath("/proc/self/fd", own))
        return -1;
    snprintf(step, sizeof step, "%s", path);
    for (int links = 0; links < MAX_LINKS; links++) {
        char folder[PATH_MAX], real[PATH_MAX], target[PATH_MAX] = "";
        const char *name = lbasename(step);
        snprintf(folder, sizeof folder, "%.*s.", (int)(name - step), step);
        if (!realpath(folder, real))
            break;
        if (strcmp(real, own) == 0)
            return *name && !name[strspn(name, "0123456789")] ? (int)strtol(name, NULL, 10) : -1;
        if (readlink(step, target, sizeof target - 1) < 0)
            break;
        snprintf(step, sizeof step, "%s/%s", *target == '/' ? "" : real, target);
    }
    return -1;
}

static bool is_open_for_writing(int descriptor)
{
    int flags = fcntl(descriptor, F_GETFL);
    errno = EBADF;
    return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

int file_open_for_writing(const char *path, int flags)
{
    int descriptor = descriptor_named_by(path);
    if (descriptor < 0)
        return open(path, O_WRONLY | O_CLOEXEC | flags, 0666);
    if (!is_open_for_writing(descriptor))
        return -1;
    /* The program may have made a shared pipe or terminal non-blocking. Those have no position. */
    struct stat status;
    bool is_stream =
        fstat(descriptor, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
    int afresh = is_stream && fcntl(descriptor, F_GETFL) & O_NONBLOCK
                     ? open(path, O_WRONLY | O_CLOEXEC)
                     : -1;
    return afresh >= 0 ? afresh : fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

bool file_is_written_in_place(const char *path)
{
    struct stat status;
    return descriptor_named_by(path) >= 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

/* Where new contents go: a temporary file beside the target, or else the target itself. */
struct destination {
    char target[PATH_MAX];
    char temporary[PATH_MAX + sizeof "/.bilge-XXXXXX"];
    bool in_place;
    mode_t permitted;
};

/* Each of these returns false, or -1, with errno set. */
static bool find_destination(const char *path, struct destination *destination)
{
    snprintf(destination->target, sizeof destination->target, "%s", path);
    destination->in_place = file_is_written_in_place(path);
    int descriptor = descriptor_named_by(path);
    if (descriptor >= 0)
        return is_open_for_writing(descriptor);
    mode_t mask = umask(0);
    umask(mask);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return false;
    errno = EISDIR;
    if (exists && (S_ISDIR(status.st_mode) || access(path, W_OK) != 0))
        return false;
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
    return destination->in_place ? file_open_for_writing(destination->target, 0)
                                 : mkostemp(destination->temporary, O_CLOEXEC);
}

static bool cannot_write(const char *path, struct failure *failure)
{
    return fail(failure, "cannot write %s: %s", path, strerror(errno));
}

bool file_check_writable(const char *path, struct failure *failure)
{
    struct destination destination = { 0 };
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
    struct destination destination = { 0 };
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
