/* Calls that open streams and descriptors. A DIR is marked, so that it is never swept as plain
 * bytes. Under --close-streams, a stream is closed when it is lost, and a call that finds no
 * descriptor free gets another try. */
#include "collect/settings.h"
#include "collect/triggers.h"
#include "interpose.h"
#include "parked.h"
#include "reclaim/finalizers.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

/* One more try is enough, unless other threads take the descriptors first. */
enum { MOST_TRIES = 32 };

/* Returns from the interposer. Without the option it jumps, and so leaves no frame in stacks. */
#define RETURN_WITH_ROOM(failure, call, adopt)                                                     \
    for (int tries = 1;; tries++) {                                                                \
        if (!collector_settings.close_streams)                                                     \
            return call;                                                                           \
        uint64_t closings = trigger_closings();                                                    \
        __auto_type result = call;                                                                 \
        if (result != (failure) || tries == MOST_TRIES || !make_room(closings))                    \
            return adopt(result);                                                                  \
    }

static bool make_room(uint64_t closings_before)
{
    if (errno != EMFILE || !activity_allows_caller())
        return false;
    bool closed = trigger_lack_of_descriptors(closings_before);
    errno = EMFILE;
    return closed;
}

static void close_file(void *stream, void *unused)
{
    (void)unused;
    REAL(fclose)(stream);
}

static void close_directory(void *stream, void *unused)
{
    (void)unused;
    closedir(stream);
}

static void *close_when_lost(void *stream, finalizer_function *closer)
{
    struct block block;
    if (!thread_storage_shared && block_find_in_use((uintptr_t)stream, &block) &&
        block.start == (uintptr_t)stream)
        finalizer_set_closer(block, closer);
    return stream;
}

static FILE *adopt_file(FILE *stream)
{
    return close_when_lost(stream, close_file);
}

static DIR *adopt_directory(DIR *directory)
{
    return close_when_lost(directory, close_directory);
}

static DIR *note_directory(DIR *directory)
{
    struct block block;
    if (block_find_in_use((uintptr_t)directory, &block) &&
        !block_change_state(block, BLOCK_LIVE, BLOCK_DIRECTORY))
        block_change_state(block, BLOCK_WATCHED, BLOCK_DIRECTORY);
    return directory;
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
    RETURN_WITH_ROOM(NULL, REAL(fopen)(path, mode), adopt_file);
}

EXPORT FILE *tmpfile(void)
{
    RETURN_WITH_ROOM(NULL, REAL(tmpfile)(), adopt_file);
}

EXPORT DIR *opendir(const char *path)
{
    RETURN_WITH_ROOM(NULL, note_directory(REAL(opendir)(path)), adopt_directory);
}

/* The program has seen this descriptor, so only it may close the stream. */
EXPORT DIR *fdopendir(int descriptor)
{
    return note_directory(REAL(fdopendir)(descriptor));
}

static void *never_close(void *stream)
{
    if (collector_settings.close_streams && heap_holds((uintptr_t)stream))
        finalizer_cancel_closer((uintptr_t)stream);
    return stream;
}

EXPORT int fileno(FILE *stream)
{
    return REAL(fileno)(never_close(stream));
}

EXPORT int dirfd(DIR *directory)
{
    return REAL(dirfd)(never_close(directory));
}

EXPORT_ALIAS(fopen64, fopen);
EXPORT_ALIAS(tmpfile64, tmpfile);
EXPORT_ALIAS(fileno_unlocked, fileno);

int roomy_accept(long socket, long address, long size) __asm__("accept");
int roomy_accept4(long socket, long address, long size, long flags) __asm__("accept4");

EXPORT int roomy_accept(long socket, long address, long size)
{
    RETURN_WITH_ROOM(-1, (int)CALL_PARKED("accept", socket, address, size, 0, 0, 0), (int));
}

EXPORT int roomy_accept4(long socket, long address, long size, long flags)
{
    RETURN_WITH_ROOM(-1, (int)CALL_PARKED("accept4", socket, address, size, flags, 0, 0), (int));
}

/* Their arguments are all passed in registers, and none has an effect when it fails this way. */
#define OPENS(name)                                                                                \
    int roomy_##name(long a, long b, long c, long d) __asm__(#name);                               \
    EXPORT int roomy_##name(long a, long b, long c, long d)                                        \
    {                                                                                              \
        RETURN_WITH_ROOM(-1, NEXT_NAMED(__typeof__(&roomy_##name), #name)(a, b, c, d), (int));     \
    }

/* clang-format off */
OPENS(open) OPENS(open64) OPENS(__open_2) OPENS(__open64_2) OPENS(creat) OPENS(creat64)
OPENS(openat) OPENS(openat64) OPENS(__openat_2) OPENS(__openat64_2)
OPENS(dup) OPENS(pipe) OPENS(pipe2) OPENS(socket) OPENS(socketpair) OPENS(scandir) OPENS(scandir64)
OPENS(epoll_create) OPENS(epoll_create1) OPENS(eventfd) OPENS(timerfd_create) OPENS(signalfd)
OPENS(inotify_init) OPENS(inotify_init1) OPENS(memfd_create) OPENS(shm_open)
    /* clang-format on */
