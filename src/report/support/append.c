#include "report/support/append.h"

#include "report/support/capture.h"
#include "report/support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Leaves the cause of a failure in errno. */
static bool append(int fd, void (*produce)(FILE *stream, void *context), void *context)
{
    struct pool *pool = pool_new();
    struct capture capture;
    produce(capture_start(&capture), context);
    const char *text = capture_end(&capture, pool);
    bool written = true;
    for (size_t done = 0, size = strlen(text); written && done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, text + done, size - done));
        written = count > 0;
        done += written ? (size_t)count : 0;
    }
    pool_free(pool);
    return written;
}

bool append_to_descriptor(int fd, void (*write)(FILE *stream, void *context), void *context,
                          struct failure *failure)
{
    return append(fd, write, context) ||
           fail(failure, "cannot write to descriptor %d: %s", fd, strerror(errno));
}

bool append_to_file(const char *path, void (*write)(FILE *stream, void *context), void *context,
                    struct failure *failure)
{
    int fd = file_open_for_writing(path, O_APPEND | O_CREAT);
    bool written = (fd >= 0 && append(fd, write, context)) ||
                   fail(failure, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return written;
}
