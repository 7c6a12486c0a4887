/* Calls that open streams and descriptors, and have no effect when they find none free. Under
 * --close-streams they then get another try, and a stream is closed when it is lost. A DIR is
 * marked, so that it is never swept as plain bytes. */
#include "collect/settings.h"
#include "collect/triggers.h"
#include "interpose.h"
#include "parked.h"
#include "reclaim/finalizers.h"
#include "resources/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

/* One more try is enough, unless other threads take the descriptors first. */
enum { MOST_TRIES = 32 };

#define WITH_ROOM(failure, call)                                                                   \
    ({                                                                                             \
        __typeof__(call) result_;                                                                  \
        for (int tries = collector_settings.close_streams ? MOST_TRIES : 1;; tries--) {            \
            uint64_t closings = tries > 1 ? trigger_closings() : 0;                                \
            if ((result_ = (call)) != (failure) || tries == 1 || !make_room(closings))             \
                break;                                                                             \
        }                                                                                          \
        result_;                                                                                   \
    })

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
    descriptor_note_close(descriptor_of_stream(stream));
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
    if (collector_settings.close_streams && !thread_storage_shared &&
        block_find_in_use((uintptr_t)stream, &block) && block.start == (uintptr_t)stream)
        finalizer_set_closer(block, closer);
    return stream;
}

static FILE *adopt_file(FILE *stream, struct origin origin)
{
    return close_when_lost(stream_note_open(stream, origin), close_file);
}

static DIR *adopt_directory(DIR *directory, struct origin origin)
{
    descriptor_note_open(descriptor_of_directory(directory), origin);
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
    return WITH_ORIGIN(RECORD_BY_fopen, adopt_file, WITH_ROOM(NULL, REAL(fopen)(path, mode)));
}

EXPORT FILE *tmpfile(void)
{
    return WITH_ORIGIN(RECORD_BY_tmpfile, adopt_file, WITH_ROOM(NULL, REAL(tmpfile)()));
}

EXPORT DIR *opendir(const char *path)
{
    return WITH_ORIGIN(RECORD_BY_opendir, adopt_directory,
                       WITH_ROOM(NULL, note_directory(REAL(opendir)(path))));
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

/* Their arguments are all passed in registers. */
#define ROOMY(name, opening, noted)                                                                \
    int roomy_##name(long a, long b, long c, long d) __asm__(#name);                               \
    EXPORT int roomy_##name(long a, long b, long c, long d)                                        \
    {                                                                                              \
        (void)d;                                                                                   \
        int result = WITH_ROOM(-1, opening);                                                       \
        return noted;                                                                              \
    }

#define CALL_NEXT(name) NEXT_NAMED(__typeof__(&roomy_##name), #name)(a, b, c, d)
#define NOTED(call) WITH_ORIGIN(RECORD_BY_##call, descriptor_note_open, result)
#define OPENS_AS(name, call) ROOMY(name, CALL_NEXT(name), NOTED(call))
#define OPENS(name) OPENS_AS(name, name)
#define OPENS_PAIR(name, pair)                                                                     \
    ROOMY(name, CALL_NEXT(name),                                                                   \
          WITH_ORIGIN(RECORD_BY_##name, descriptors_note_pair, result, (int *)(pair)))

/* clang-format off */
OPENS(open) OPENS_AS(open64, open) OPENS_AS(__open_2, open) OPENS_AS(__open64_2, open)
OPENS(openat) OPENS_AS(openat64, openat) OPENS_AS(__openat_2, openat) OPENS_AS(__openat64_2, openat)
OPENS(creat) OPENS_AS(creat64, creat) OPENS(dup) OPENS(socket)
OPENS(epoll_create) OPENS(epoll_create1) OPENS(eventfd) OPENS(timerfd_create)
OPENS(inotify_init) OPENS(inotify_init1) OPENS(memfd_create) OPENS(shm_open)
OPENS_PAIR(pipe, a) OPENS_PAIR(pipe2, a) OPENS_PAIR(socketpair, d)
ROOMY(signalfd, CALL_NEXT(signalfd), (int)a < 0 ? NOTED(signalfd) : result)
ROOMY(accept, (int)CALL_PARKED("accept", a, b, c, 0, 0, 0), NOTED(accept))
ROOMY(accept4, (int)CALL_PARKED("accept4", a, b, c, d, 0, 0), NOTED(accept4))
ROOMY(scandir, CALL_NEXT(scandir), result) ROOMY(scandir64, CALL_NEXT(scandir64), result)
    /* clang-format on */
