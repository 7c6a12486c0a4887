#include "spill/store.h"

#include "base/after_fork.h"
#include "os/clock.h"
#include "protocol/spill_folder.h"
#include "spill/pages.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum {
    /* Zeros are left out of the file in stretches of this size. */
    SEGMENT = 256 << 10,
    /* However full others have made the disk, a process may have one part in this many. */
    SMALL_SHARE = 128,
};

#define SLOW_ON_AVERAGE (40 * OS_MILLISECOND) /* for a chunk: 100 MB a second */
#define SLOW_AT_ONCE (250 * OS_MILLISECOND)

static struct {
    char folder[PATH_MAX];
    uint64_t free_at_start;
    long user, group;
    _Atomic bool undumpable, filtered;
} store;

static _Atomic uint64_t writing_since, usual_write_ns;

AFTER_FORK(forget_write)
{
    writing_since = 0;
}

void store_start(const char *folder, uint64_t free_bytes)
{
    struct statfs disk = { 0 };
    if (!free_bytes && os_syscall(SYS_statfs, folder, &disk) == 0)
        free_bytes = disk_free_bytes(&disk);
    /* A program that sets its title writes over its environment. */
    memcpy(store.folder, folder, strnlen(folder, sizeof store.folder - 1));
    store.free_at_start = free_bytes;
    store.user = os_syscall(SYS_geteuid);
    store.group = os_syscall(SYS_getegid);
}

void store_note_undumpable(void)
{
    store.undumpable = true;
}

void store_note_filter(void)
{
    store.filtered = true;
}

/* A change of user also makes a process undumpable, but says nothing about its secrets. */
const char *store_find_refusal(void)
{
    if (store.filtered)
        return "the program's seccomp filter forbids a system call that spilling needs; --discard "
               "needs fewer";
    bool same_user =
        os_syscall(SYS_geteuid) == store.user && os_syscall(SYS_getegid) == store.group;
    return store.undumpable || (same_user && os_syscall(SYS_prctl, PR_GET_DUMPABLE) == 0)
               ? "the program has made itself undumpable, so its memory is kept off the disk; "
                 "--discard needs no disk"
               : NULL;
}

/* Processes that start together know the same figure, so together they take a third. */
static bool has_room(uint64_t free_bytes, uint64_t held_bytes)
{
    return free_bytes >= store.free_at_start / 3 * 2 + 2 * (uint64_t)CHUNK_SIZE ||
           held_bytes + CHUNK_SIZE <= free_bytes / SMALL_SHARE;
}

static const char *explain(long error)
{
    switch (-error) {
    case ENOSPC:
    case EDQUOT:
        return "bilge has used its share of the disk's free space; make room, or name a larger "
               "disk with --spill-dir";
    case EFBIG:
        return "files may not be 4 MiB long; raise the limit on their size (ulimit -f)";
    case ENOENT:
    case ENOTDIR:
    case EACCES:
    case EPERM:
    case EROFS:
        return "the folder for spilling is missing or cannot be written, as after chroot; make it, "
               "or name another with --spill-dir";
    case EMEDIUMTYPE:
        return "the folder for spilling is itself in memory; name one on a disk with --spill-dir";
    case EOPNOTSUPP:
    case EISDIR:
    case ENODEV:
        return "the folder for spilling cannot hold mapped files that have no name; name one on a "
               "local disk with --spill-dir";
    case ENOMEM:
    case EMFILE:
    case ENFILE:
        return "there was no memory, mapping or descriptor to spill with; raise the limit";
    default:
        return "the disk for spilling reported an error; name another with --spill-dir";
    }
}

static long create_file(uint64_t held_bytes)
{
    struct statfs disk = { 0 };
    long folder = os_syscall(SYS_openat, AT_FDCWD, store.folder, O_PATH | O_DIRECTORY);
    if (folder < 0)
        return folder;
    long file = os_syscall(SYS_fstatfs, folder, &disk);
    if (file == 0)
        file = disk_is_memory(&disk)                           ? -EMEDIUMTYPE
               : !has_room(disk_free_bytes(&disk), held_bytes) ? -ENOSPC
                                                               : spill_folder_create_file(folder);
    os_syscall(SYS_close, folder);
    return file;
}

/* Before the file is written, while its pages are holes and cost no read. */
static long map_file(long file, const char *image, const struct page_set *resident, uintptr_t place)
{
    long error = os_syscall(SYS_ftruncate, file, CHUNK_SIZE);
    if (!error)
        error = os_syscall(SYS_mmap, place, CHUNK_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0);
    /* A touch must bring in just its own page, or it would look like the use of others. */
    if (error >= 0)
        error = os_syscall(SYS_madvise, place, CHUNK_SIZE, MADV_RANDOM);
    for (size_t first = 0, end; first < CHUNK_PAGES && !error; first = end + 1) {
        for (end = first; end < CHUNK_PAGES && page_set_has(resident, end);)
            end++;
        size_t offset = first * OS_PAGE_SIZE, size = (end - first) * OS_PAGE_SIZE;
        if (size > 0 && !(error = os_populate_for_writing(place + offset, size)))
            memcpy((char *)place + offset, image + offset, size);
    }
    return error;
}

static bool segment_is_needed(const char *image, const struct page_set *resident, size_t offset)
{
    for (size_t at = offset; at < offset + SEGMENT; at += OS_PAGE_SIZE)
        if (!page_set_has(resident, at / OS_PAGE_SIZE) && !page_is_zero(image + at))
            return true;
    return false;
}

static long write_stretch(long file, const char *image, size_t offset, size_t end)
{
    while (offset < end) {
        long written = os_syscall(SYS_pwrite64, file, image + offset, end - offset, offset);
        if (written <= 0)
            return written < 0 ? written : -EIO;
        offset += (size_t)written;
    }
    return 0;
}

/* Memory is given up only for bytes that the disk has accepted. */
static long write_image(long file, const char *image, const struct page_set *resident)
{
    bool direct = os_syscall(SYS_fcntl, file, F_SETFL, O_DIRECT) == 0;
    long error = 0;
    for (size_t offset = 0, end; offset < CHUNK_SIZE && !error; offset = end + SEGMENT) {
        for (end = offset; end < CHUNK_SIZE && segment_is_needed(image, resident, end);)
            end += SEGMENT;
        error = write_stretch(file, image, offset, end);
    }
    /* Some file systems accept the flag, and still go through the cache. */
    if (!error)
        error = direct ? os_syscall(SYS_sync_file_range, file, 0, 0,
                                    SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                                        SYNC_FILE_RANGE_WAIT_AFTER)
                       : os_syscall(SYS_fdatasync, file);
    return error ? error : os_syscall(SYS_fadvise64, file, 0, 0, POSIX_FADV_DONTNEED);
}

/* Nothing else is timed, or a busy processor would pass for a slow disk. */
static long write_and_time(long file, const char *image, const struct page_set *resident)
{
    enum { WEIGHT = 8 };
    uint64_t start = os_now();
    writing_since = start;
    long error = write_image(file, image, resident);
    usual_write_ns = (usual_write_ns * (WEIGHT - 1) + os_now() - start) / WEIGHT;
    writing_since = 0;
    return error;
}

const char *store_write(const char *image, const struct page_set *resident, uintptr_t place,
                        uint64_t held_bytes)
{
    long file = create_file(held_bytes), error = file;
    if (file >= 0) {
        if (!(error = map_file(file, image, resident, place)))
            error = write_and_time(file, image, resident);
        os_syscall(SYS_close, file);
    }
    return error ? explain(error) : NULL;
}

void store_note_waiting(bool waits)
{
    writing_since = waits ? os_now() : 0;
}

bool store_is_slow(void)
{
    uint64_t since = writing_since;
    return since && (usual_write_ns > SLOW_ON_AVERAGE || os_now() > since + SLOW_AT_ONCE);
}
