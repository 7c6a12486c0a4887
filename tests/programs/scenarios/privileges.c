/* What the program gives up, bilge must not keep. */
#include "surroundings.h"

#include <bilge.h>
#include <glob.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

/* The lines of a thread's status that say what it may do; empty if it has ended. */
static void read_rights(const char *path, char *rights)
{
    char line[256];
    FILE *status = fopen(path, "r");
    *rights = '\0';
    while (status && fgets(line, sizeof line, status))
        if (!strncmp(line + 1, "id:", 3) ? line[0] != 'P'
                                         : !strncmp(line, "Cap", 3) || !strncmp(line, "NoNew", 5))
            rights = stpcpy(rights, line);
    if (status)
        fclose(status);
}

static void every_thread_agrees(void)
{
    char own[1024], other[1024];
    glob_t threads;
    read_rights("/proc/thread-self/status", own);
    CHECK(*own && glob("/proc/self/task/*/status", 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        read_rights(threads.gl_pathv[i], other);
        CHECK(!*other || strcmp(own, other) == 0);
    }
    globfree(&threads);
}

static int drop_capabilities(void)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct none[2] = { 0 };
    return (int)syscall(SYS_capset, &header, none);
}

static void count_call(void *object, void *calls)
{
    (void)object;
    ++*(int *)calls;
}

static NOINLINE void lose_with_finalizer(int *calls)
{
    bilge_set_finalizer(malloc(8), count_call, calls);
}

#define GIVES_UP(name, call)                                                                       \
    SCENARIO(name)                                                                                 \
    {                                                                                              \
        NEED(getuid() == 0);                                                                       \
        waste();                                                                                   \
        NEED(call);                                                                                \
        every_thread_agrees();                                                                     \
        work();                                                                                    \
        every_thread_agrees();                                                                     \
    }

/* clang-format off */
GIVES_UP(effective_user, seteuid(NOBODY) == 0)
GIVES_UP(effective_group, setegid(NOBODY) == 0)
GIVES_UP(file_user, setfsuid(NOBODY) == 0)
GIVES_UP(file_group, setfsgid(NOBODY) == 0)
GIVES_UP(raw_file_user, syscall(SYS_setfsuid, NOBODY) == 0)
GIVES_UP(capabilities, drop_capabilities() == 0)
GIVES_UP(bounding_set, prctl(PR_CAPBSET_DROP, CAP_CHOWN, 0, 0, 0) == 0)
GIVES_UP(new_privileges, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
GIVES_UP(raw_new_privileges, syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
/* clang-format on */

SCENARIO(beside_finalizers)
{
    static int calls;
    lose_with_finalizer(&calls);
    scrub();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && drop_capabilities() == 0);
    every_thread_agrees();
    work();
    if (wasting && bilge_active()) {
        bilge_collect();
        bilge_wait_for_finalizers();
        CHECK(calls == 1);
    }
}

/* As a file server does for each request. */
SCENARIO(switching_users)
{
    NEED(getuid() == 0);
    pthread_t waster = waste_in_background();
    do
        CHECK(seteuid(NOBODY) == 0 && seteuid(0) == 0);
    while (churning);
    join(waster);
}

static void enter_jail(void)
{
    become_capable(CLONE_NEWNS);
    mkdir("jail", 0700);
    CHECK(chroot("jail") == 0 && chdir("/") == 0);
}

SCENARIO(jail_has_no_way_out)
{
    char folder[PATH_MAX], path[PATH_MAX + 32];
    CHECK(getcwd(folder, sizeof folder));
    int parent = getppid();
    enter_jail();
    work();
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        sprintf(path, "../..%s", folder);
        CHECK(faccessat(descriptor, path, F_OK, 0) != 0);
        sprintf(path, "%d/root%s", parent, folder);
        CHECK(faccessat(descriptor, path, F_OK, 0) != 0);
        CHECK(openat(descriptor, "sys/kernel/hostname", O_WRONLY) < 0);
    }
}

SCENARIO(child_in_jail)
{
    enter_jail();
    pid_t child = fork();
    if (child == 0) {
        work();
        lose(DECOY);
        scrub();
        _exit(0);
    }
    expect_exit(child, 0);
}

static int count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

SCENARIO(root_that_shows_proc)
{
    become_capable(CLONE_NEWNS);
    int before = count_descriptors();
    CHECK(chroot("missing") != 0 && errno == ENOENT && count_descriptors() == before);
    CHECK(chroot("/") == 0 && count_descriptors() == before);
    work();
}

SCENARIO(unchecked_jail_without_right_to_mount)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct only[2] = { { 1 << CAP_SYS_CHROOT, 1 << CAP_SYS_CHROOT, 0 } };
    become_capable(CLONE_NEWNS);
    CHECK(syscall(SYS_capset, &header, only) == 0);
    int before = count_descriptors();
    CHECK(chroot(".") == 0 && count_descriptors() == before);
    work();
}
