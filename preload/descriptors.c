/* Calls that close descriptors, and those that open one and cannot simply be tried again; the rest
 * are in opening.c. libc's calls among its own functions do not pass through an interposer. */
#include "resources/descriptors.h"
#include "interpose.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <mqueue.h>
#include <pty.h>
#include <sys/syscall.h>
#include <unistd.h>

EXPORT int close(int descriptor)
{
    descriptor_note_close(descriptor);
    return REAL(close)(descriptor);
}

EXPORT int mq_close(mqd_t queue)
{
    descriptor_note_close(queue);
    return REAL(mq_close)(queue);
}

EXPORT void closefrom(int first)
{
    descriptors_note_close_range(first > 0 ? (unsigned)first : 0, UINT_MAX);
    REAL(closefrom)(first);
}

EXPORT int closedir(DIR *directory)
{
    descriptor_note_close(descriptor_of_directory(directory));
    return REAL(closedir)(directory);
}

EXPORT int pclose(FILE *stream)
{
    descriptor_note_close(descriptor_of_stream(stream));
    return REAL(pclose)(stream);
}

EXPORT int endmntent(FILE *stream)
{
    descriptor_note_close(descriptor_of_stream(stream));
    return REAL(endmntent)(stream);
}

EXPORT int dup2(int old, int number)
{
    int result = REAL(dup2)(old, number);
    return old == number ? result : WITH_ORIGIN(RECORD_BY_dup2, descriptor_note_replaced, result);
}

EXPORT int dup3(int old, int number, int flags)
{
    return WITH_ORIGIN(RECORD_BY_dup3, descriptor_note_replaced, REAL(dup3)(old, number, flags));
}

#define REOPENS(name)                                                                              \
    EXPORT FILE *name(const char *path, const char *mode, FILE *stream)                            \
    {                                                                                              \
        descriptor_note_close(descriptor_of_stream(stream));                                       \
        return WITH_ORIGIN(RECORD_BY_freopen, stream_note_open, REAL(name)(path, mode, stream));   \
    }

EXPORT FILE *setmntent(const char *path, const char *mode)
{
    return WITH_ORIGIN(RECORD_BY_setmntent, stream_note_open, REAL(setmntent)(path, mode));
}

EXPORT int openpty(int *master, int *slave, char *name, const struct termios *settings,
                   const struct winsize *size)
{
    int result = REAL(openpty)(master, slave, name, settings, size);
    int pair[] = { result == 0 ? *master : -1, result == 0 ? *slave : -1 };
    return WITH_ORIGIN(RECORD_BY_openpty, descriptors_note_pair, result, pair);
}

EXPORT pid_t forkpty(int *master, char *name, const struct termios *settings,
                     const struct winsize *size)
{
    pid_t child = REAL(forkpty)(master, name, settings, size);
    WITH_ORIGIN(RECORD_BY_forkpty, descriptor_note_open, child > 0 ? *master : -1);
    return child;
}

#define OPENS_BY(name, call, opening)                                                              \
    int noted_##name(long a, long b, long c, long d) __asm__(#name);                               \
    EXPORT int noted_##name(long a, long b, long c, long d)                                        \
    {                                                                                              \
        return WITH_ORIGIN(RECORD_BY_##call, descriptor_note_open, opening);                       \
    }
#define OPENS_AS(name, call)                                                                       \
    OPENS_BY(name, call, NEXT_NAMED(__typeof__(&noted_##name), #name)(a, b, c, d))
#define OPENS(name) OPENS_AS(name, name)
/* glibc has these only from 2.36. */
#define OPENS_RAW(name) OPENS_BY(name, name, (int)REAL(syscall)(SYS_##name, a, b, c, d))

/* clang-format off */
REOPENS(freopen) REOPENS(freopen64)
OPENS(mkstemp) OPENS(mkostemp) OPENS(mkstemps) OPENS(mkostemps)
OPENS_AS(mkstemp64, mkstemp) OPENS_AS(mkostemp64, mkostemp)
OPENS_AS(mkstemps64, mkstemps) OPENS_AS(mkostemps64, mkostemps)
OPENS(mq_open) OPENS_AS(__mq_open_2, mq_open) OPENS(open_by_handle_at) OPENS(fanotify_init)
OPENS(posix_openpt) OPENS(getpt) OPENS_RAW(pidfd_open) OPENS_RAW(pidfd_getfd)
    /* clang-format on */
