/* Whole files, read within a limit and written atomically. */
#ifndef BILGE_REPORT_SUPPORT_FILE_H
#define BILGE_REPORT_SUPPORT_FILE_H

#include "report/support/failure.h"

#include <stdio.h>
#include <sys/types.h>

/* Returns the bytes and a NUL after them, for the caller to free, or NULL. Pipes work too, and
 * "-" is standard input. */
char *file_read(const char *path, size_t limit, size_t *size, struct failure *failure);

/* As open does, but a path that leads to a descriptor, as /dev/stdout does, gives a copy of it, so
 * a log behind that keeps its text and its position. */
int file_open_for_writing(const char *path, int flags);

/* Whether it is a device, a pipe or a descriptor, which cannot be replaced. */
bool file_is_written_in_place(const char *path);

/* Whether file_replace could start. Leaves nothing behind. */
bool file_check_writable(const char *path, struct failure *failure);

/* Readers see the old file or the whole new one. `mode` is reduced by the umask. A symbolic link is
 * followed, and what cannot be replaced is written in place. Errors of the stream are noticed here.
 */
bool file_replace(const char *path, mode_t mode, void (*write)(FILE *stream, void *context),
                  void *context, struct failure *failure);

#endif
