/* The folder in which pages are spilled. The launcher checks what the library will do.
 * Context: anywhere. */
#ifndef BILGE_PROTOCOL_SPILL_FOLDER_H
#define BILGE_PROTOCOL_SPILL_FOLDER_H

#include "os/syscall.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

static inline bool disk_is_memory(const struct statfs *disk)
{
    return disk->f_type == TMPFS_MAGIC || disk->f_type == RAMFS_MAGIC;
}

static inline uint64_t disk_free_bytes(const struct statfs *disk)
{
    return disk->f_bavail * (uint64_t)disk->f_frsize;
}

/* `temporary` is the value of TMPDIR, or NULL. */
static inline const char *spill_folder_by_default(const char *temporary)
{
    struct statfs disk = { 0 };
    return temporary && *temporary == '/' && os_syscall(SYS_statfs, temporary, &disk) == 0 &&
                   !disk_is_memory(&disk)
               ? temporary
               : "/var/tmp";
}

/* A file that only this user can read, and that can never get a name; or -errno. */
static inline long spill_folder_create_file(long folder)
{
    return os_syscall(SYS_openat, folder, ".", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
}

#endif
